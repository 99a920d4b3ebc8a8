"""`dynamic_scatter` in plain PyTorch, one voxel at a time."""

from collections import defaultdict

import torch
from torch import Tensor


def dynamic_scatter(feats: Tensor, coors: Tensor, reduce_type: str) -> tuple[Tensor, ...]:
    members = defaultdict(list)
    for point, cell in enumerate(coors.tolist()):
        if min(cell) >= 0:
            members[tuple(cell)].append(point)
    cells = sorted(members)

    point_voxel = torch.full((len(coors),), -1, dtype=torch.int32)
    for voxel, cell in enumerate(cells):
        point_voxel[members[cell]] = voxel
    order = [point for cell in cells for point in members[cell]]
    groups = feats[order].split([len(members[cell]) for cell in cells])
    if reduce_type == "max":
        reduced = [rows.max(0, keepdim=True).values for rows in groups]
    else:
        reduced = [getattr(rows, reduce_type)(0, keepdim=True) for rows in groups]
    voxel_coors = torch.tensor(cells, dtype=torch.int32).view(-1, coors.shape[1])
    # The empty slice keeps the result in the graph when there is no voxel.
    return torch.cat([feats[:0], *reduced]), voxel_coors, point_voxel
