"""`dynamic_scatter` in plain PyTorch, one voxel at a time."""

from collections import defaultdict

import torch
from torch import Tensor

from .._runtime.reduction import reference_reduce


def dynamic_scatter(
    feats: Tensor, coors: Tensor, reduce_type: str, return_map: bool = False
) -> tuple[Tensor, ...]:
    members = defaultdict(list)
    for point, cell in enumerate(coors.tolist()):
        if min(cell) >= 0:
            members[tuple(cell)].append(point)
    cells = sorted(members)

    point_voxel = torch.full((len(coors),), -1, dtype=torch.int32)
    for voxel, cell in enumerate(cells):
        point_voxel[members[cell]] = voxel
    voxel_feats = reference_reduce(feats, [members[cell] for cell in cells], reduce_type)
    voxel_coors = torch.tensor(cells, dtype=torch.int32).view(-1, coors.shape[1])
    return (voxel_feats, voxel_coors, point_voxel) if return_map else (voxel_feats, voxel_coors)
