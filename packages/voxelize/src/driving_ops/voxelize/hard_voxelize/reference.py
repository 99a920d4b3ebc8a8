"""Hard voxelization as a loop over the points."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import pad

from ..dynamic_voxelize.reference import dynamic_voxelize


def hard_voxelize(
    points: Tensor,
    voxel_sizes: Sequence[float],
    coor_ranges: Sequence[float],
    max_points: int,
    max_voxels: int,
    layout: str = "XYZ",
) -> tuple[int, Tensor, Tensor, Tensor]:
    members: dict[tuple[int, ...], list[int]] = {}
    cells = dynamic_voxelize(points, voxel_sizes, coor_ranges, layout).tolist()
    for point, cell in enumerate(map(tuple, cells)):
        if cell[0] >= 0 and (cell in members or len(members) < max_voxels):
            members.setdefault(cell, []).append(point)
    kept = [own[:max_points] for own in members.values()]
    padded = [own + [len(points)] * (max_points - len(own)) for own in kept]
    index = torch.tensor(padded, dtype=torch.int64).view(-1, max_points)
    return (
        len(kept),
        pad(points, (0, 0, 0, 1))[index],
        torch.tensor(list(members), dtype=torch.int32).view(-1, 3),
        torch.tensor([len(own) for own in kept], dtype=torch.int32),
    )


def voxelize_batch(
    clouds: Sequence[Tensor],
    voxel_sizes: Sequence[float],
    coor_ranges: Sequence[float],
    max_points: int,
    max_voxels: int,
    layout: str = "XYZ",
    *,
    reduce: str | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    parts = [
        hard_voxelize(cloud, voxel_sizes, coor_ranges, max_points, max_voxels, layout)
        for cloud in clouds or [torch.empty(0, 3)]
    ]
    voxels, counts = torch.cat([part[1] for part in parts]), torch.cat([part[3] for part in parts])
    coors = torch.cat([pad(part[2], (1, 0), value=index) for index, part in enumerate(parts)])
    return voxels.sum(1) / counts[:, None] if reduce == "mean" else voxels, coors, counts
