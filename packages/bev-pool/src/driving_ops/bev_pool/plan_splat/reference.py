"""The definition of `plan_splat(...).ranks()`, in plain PyTorch."""

from collections.abc import Sequence

from torch import Tensor

from .._runtime.grid_reference import cell_counts, point_cells


def plan_ranks(
    points: Tensor,
    voxel_size: Sequence[float],
    point_cloud_range: Sequence[float],
    rounding: str = "floor",
) -> tuple[Tensor, ...]:
    cell = point_cells(points, voxel_size, point_cloud_range, rounding)
    kept = cell[..., 0] >= 0

    sample, camera, depth, row, column = kept.nonzero().unbind(1)
    _, cameras, depths, height, width = kept.shape
    (x, y, z), (nx, ny, nz) = cell[kept].unbind(1), cell_counts(voxel_size, point_cloud_range)
    ranks_bev = ((sample * nz + z) * ny + y) * nx + x
    ranks_depth = (((sample * cameras + camera) * depths + depth) * height + row) * width + column
    ranks_feat = ((sample * cameras + camera) * height + row) * width + column
    order = ranks_bev.argsort(stable=True)
    lengths = ranks_bev.unique(return_counts=True)[1]
    ranks = ranks_bev[order], ranks_depth[order], ranks_feat[order]
    return tuple(table.int() for table in (*ranks, lengths.cumsum(0) - lengths, lengths))
