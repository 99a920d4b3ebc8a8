"""The ways in which a group of rows becomes one row."""

import torch
from torch import Tensor

# The codes that C++ kernels take. They match common_csrc's row_groups.h.
REDUCTIONS = {"max": 0, "mean": 1, "sum": 2}


def reference_reduce(rows: Tensor, groups: list[list[int]], reduction: str) -> Tensor:
    """The slow, obvious definition: one row for each list of row numbers."""
    members = rows[[row for group in groups for row in group]]
    reduced = [rows[:0]]  # keeps the result in the graph when there is no group
    for part in members.split([len(group) for group in groups]):
        # Unlike `amax`, `max` gives the whole gradient to the first of tied values.
        result = getattr(part, reduction)(0, keepdim=True)
        reduced.append(result.values if reduction == "max" else result)
    return torch.cat(reduced)
