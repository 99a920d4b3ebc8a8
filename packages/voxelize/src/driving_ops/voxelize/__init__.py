"""Point cloud voxelization and scattering on CPU, CUDA and Ascend NPU.

The names below and the modules in `compat` are public; other submodules are internal.
"""

from .dynamic_voxelize.api import dynamic_voxelize, grid_size, point_to_voxel, voxel_to_point
from .hard_voxelize.api import hard_voxelize, voxelize_batch
from .pillar_scatter.api import pillar_scatter
from .dynamic_scatter.api import dynamic_scatter
from .unique_voxel.api import unique_voxel

__version__ = "0.1.1"
__all__ = [
    "dynamic_scatter",
    "dynamic_voxelize",
    "grid_size",
    "hard_voxelize",
    "pillar_scatter",
    "point_to_voxel",
    "unique_voxel",
    "voxel_to_point",
    "voxelize_batch",
]
