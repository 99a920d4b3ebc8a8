"""`submanifold_map` and `conv_map` on an accelerator.

CUDA reads and writes single elements cheaply, so it hashes and scatters. An NPU does not, so it
sorts the sites and merges sorted lists. On both, a site outside the grid takes no part in any pair.
"""

import math

from torch import Tensor

from .._runtime import checks
from .._runtime.accelerator.device import device_limits
from . import function, merging, scattering
from .function import ConvMap, SubmanifoldMap


@function.submanifold_map.on_accelerator
def submanifold_map(call: SubmanifoldMap) -> tuple[Tensor, Tensor]:
    if call.coors.shape[0] == 0:
        return call.allocate()
    if device_limits(call.coors.device).kind == "npu":
        return merging.submanifold_map(call)
    return scattering.submanifold_map(call)


@function.conv_map.on_accelerator
def conv_map(call: ConvMap) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    count = call.coors.shape[0]
    if count == 0:
        return *call.allocate_for(0), *call.allocate_for(0)
    checks.fits_int32(
        "the rows of coors times the outputs that each can reach",
        (count + 1) * math.prod(call.most_taps_per_axis()),
    )
    if device_limits(call.coors.device).kind == "npu":
        return merging.conv_map(call)
    return scattering.conv_map(call)
