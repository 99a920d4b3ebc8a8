"""Point cloud voxelization and scattering on CPU, CUDA and Ascend NPU.

The names below and the modules in `compat` are public; other submodules are internal.
"""

from ._runtime.pickled_paths import keep_old_paths, publish
from .dynamic_scatter.api import dynamic_scatter
from .dynamic_voxelize.api import dynamic_voxelize, grid_size, point_to_voxel, voxel_to_point
from .hard_voxelize.api import HardVoxels, hard_voxelize, voxelize_batch
from .pillar_scatter.api import pillar_scatter
from .unique_voxel.api import UniqueVoxels, unique_voxel

__version__ = "0.3.0"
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

publish(__name__, [*__all__, HardVoxels.__name__, UniqueVoxels.__name__])
keep_old_paths(
    __name__,
    {
        "cells.functional": [dynamic_voxelize, grid_size, point_to_voxel, voxel_to_point],
        "hard.functional": [HardVoxels, hard_voxelize, voxelize_batch],
        "pillar.functional": [pillar_scatter],
        "scatter.functional": [dynamic_scatter],
        "unique.functional": [UniqueVoxels, unique_voxel],
    },
)
