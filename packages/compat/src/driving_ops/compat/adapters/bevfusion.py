"""The ops of mmdet3d's BEVFusion project, under any package whose path names BEVFusion.

The path matters: mmdet3d 0.x has a `voxel_layer` of the same signature with cells as z, y, x,
where this one has x, y, z.
"""

from collections.abc import Sequence

from torch import Tensor

from ..calls import pooling, voxels
from ..hooks import Adapter


def hard_voxelize(
    points: Tensor,
    out_voxels: Tensor,
    coors: Tensor,
    num_points_per_voxel: Tensor,
    voxel_size: Sequence[float],
    coors_range: Sequence[float],
    max_points: int,
    max_voxels: int,
    NDim: int = 3,
    deterministic: bool = True,
) -> int:
    outs = out_voxels, coors, num_points_per_voxel
    return voxels.fill_voxels(outs, points, voxel_size, coors_range, max_points, max_voxels, "XYZ")


def dynamic_voxelize(
    points: Tensor,
    coors: Tensor,
    voxel_size: Sequence[float],
    coors_range: Sequence[float],
    NDim: int = 3,
) -> None:
    coors.copy_(voxels.point_cells(points, voxel_size, coors_range, "XYZ"))


ADAPTER = Adapter(
    replaced={
        ".+.bev_pool.bev_pool_ext": pooling.BINARY,
        ".+.bev_pool.bev_pool": {"bev_pool": pooling.bev_pool},
        ".+.voxel.voxel_layer": {
            **voxels.SCATTER_BINARY,
            "hard_voxelize": hard_voxelize,
            "dynamic_voxelize": dynamic_voxelize,
        },
        ".+.voxel.scatter_points": voxels.SCATTER_MODULE,
    },
    missing={".+": "It needs the extensions that BEVFusion's setup.py builds for CUDA"},
)
