"""The definition of `plan_splat(...).ranks()`, in plain PyTorch."""

from collections.abc import Sequence

import torch
from torch import Tensor


def plan_ranks(
    points: Tensor,
    voxel_size: Sequence[float],
    point_cloud_range: Sequence[float],
    rounding: str = "floor",
) -> tuple[Tensor, ...]:
    size = torch.tensor(voxel_size, dtype=torch.float32)
    low, high = torch.tensor(point_cloud_range, dtype=torch.float32).view(2, 3)
    counts = (((high - low) / size).double() + 0.5).floor()
    position = (points.float() - low) / size
    cell = position.floor() if rounding == "floor" else position.trunc()
    kept = ((cell >= 0) & (cell < counts)).all(-1)

    sample, camera, depth, row, column = kept.nonzero().unbind(1)
    _, cameras, depths, height, width = kept.shape
    (x, y, z), (nx, ny, nz) = cell[kept].long().unbind(1), counts.long()
    ranks_bev = ((sample * nz + z) * ny + y) * nx + x
    ranks_depth = (((sample * cameras + camera) * depths + depth) * height + row) * width + column
    ranks_feat = ((sample * cameras + camera) * height + row) * width + column
    order = ranks_bev.argsort(stable=True)
    lengths = ranks_bev.unique(return_counts=True)[1]
    ranks = ranks_bev[order], ranks_depth[order], ranks_feat[order]
    return tuple(table.int() for table in (*ranks, lengths.cumsum(0) - lengths, lengths))
