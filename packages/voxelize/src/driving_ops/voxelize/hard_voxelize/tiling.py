"""The tiling of the copy between points and their voxels' rows."""

import torch

from .._runtime.accelerator.device import DeviceLimits
from .._runtime.accelerator.tiling import RowTiling, tile_rows


def tile_points(points: int, features: int, dtype: torch.dtype, limits: DeviceLimits) -> RowTiling:
    # The values, their 64-bit addresses and their mask.
    return tile_rows(points, features, dtype, limits, live_tiles=4)
