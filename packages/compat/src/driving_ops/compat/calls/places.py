"""Numbering the members of groups, in plain PyTorch."""

import torch
from torch import Tensor


def places_in_runs(keys: Tensor) -> Tensor:
    """For sorted keys [N], how many equal ones come before each."""
    _, runs, lengths = keys.unique_consecutive(return_inverse=True, return_counts=True)
    places: Tensor = torch.arange(len(keys), device=keys.device)
    places -= (lengths.cumsum(0) - lengths)[runs]
    return places


def places_in_groups(keys: Tensor) -> Tensor:
    """The same for keys in any order."""
    ordered, order = keys.sort(stable=True)
    return torch.empty_like(order).index_put_((order,), places_in_runs(ordered))


def fill_places(group_inds: Tensor, out: Tensor) -> None:
    """DSVT's `ingroup_inds`, whose kernel numbers a group's members in no fixed order."""
    if group_inds.ndim != 1:
        raise ValueError(f"group_inds must be [N], got shape {list(group_inds.shape)}")
    out.copy_(places_in_groups(group_inds))
