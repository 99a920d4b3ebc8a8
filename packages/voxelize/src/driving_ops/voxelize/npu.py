"""Internal: what the NPU does where CUDA scatters.

An NPU stops until each scattered element is written. It sorts with vector instructions and reads
single elements with no such stop, so it finds where each value comes from, and gathers.
"""

from torch import Tensor

from ._runtime.accelerator.device import device_limits
from ._runtime.accelerator.sorting import sort_into_groups


def on_npu(tensor: Tensor) -> bool:
    return device_limits(tensor.device).kind == "npu"


def argsort(indices: Tensor) -> Tensor:
    """The int32 stable order of `indices`, which are below their count or -1.

    For a permutation, that is its inverse.
    """
    return sort_into_groups(indices, indices.shape[0])[0]
