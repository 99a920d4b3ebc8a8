"""Pieces of ops in torch calls that export as standard ONNX operators."""

from collections.abc import Sequence

import torch
from torch import Tensor


def widened(values: Tensor) -> Tensor:
    """`values` in the dtype that sums accumulate in."""
    return values if values.dtype == torch.float64 else values.float()


def scatter_rows(rows: Tensor, cells: Tensor, kept: Tensor, grid: Sequence[int]) -> Tensor:
    """Sums the `kept` rows `[N, C]` into their flat int64 `cells` of `grid`, which is `(B, ...)`.

    The result is `[B, C, ...]`, widened.
    """
    count = 1
    for size in grid:
        count = count * size
    rows, channels = widened(rows), rows.shape[1]
    # Dropped rows go to a spare last cell.
    index = torch.where(kept, cells, count)[:, None].expand_as(rows)
    # This becomes ScatterElements; ONNX Runtime's ScatterND can lose repeated indices.
    sums = rows.new_zeros(count + 1, channels).scatter_add(0, index, rows)
    return sums[:-1].reshape(*grid, channels).permute(0, len(grid), *range(1, len(grid)))
