"""`frustum_points` on the NPU and CUDA."""

from torch import Tensor

from .._runtime.accelerator.device import device_limits
from .._runtime.accelerator.lanes import tile_lanes
from .._runtime.accelerator.launch import launch
from ..tiling import FRUSTUM_BYTES
from . import function, kernels
from .function import FrustumPoints


@function.frustum_points.on_accelerator
def frustum_points(call: FrustumPoints) -> Tensor:
    points, image_size, (height, width) = call.allocate(), call.image_size, call.feature_size
    planes = points.shape[:3].numel()
    tiling = tile_lanes(planes, height * width * 3, device_limits(points.device), FRUSTUM_BYTES)
    launch(
        kernels.frustum_kernel,
        tiling.split,
        points,
        *call.kernel_inputs(),
        len(call.depths),
        height,
        width,
        (image_size[0] - 1) / max(height - 1, 1),
        (image_size[1] - 1) / max(width - 1, 1),
        tiling.tiles_per_run,
        LANES=tiling.lanes,
    )
    return points
