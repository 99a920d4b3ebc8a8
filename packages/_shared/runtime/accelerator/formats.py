"""Keeps torch_npu's private memory formats away from the kernels.

A float16 convolution's result, or the gradient it sends back, may be stored as NC1HWC0 and a matrix
product's as NZ. Such a tensor looks contiguous, and Triton takes its raw address.
"""

import sys
from typing import Any

from torch import Tensor

_ND = 2
_PLAIN_FORMATS = (0, 1, _ND, 30)  # NCHW, NHWC, ND and NCDHW: memory is as the strides say


def in_plain_memory(arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    """An op's arguments, with a converted copy in place of each tensor in a private format."""
    torch_npu = sys.modules.get("torch_npu")
    if torch_npu is None:
        return arguments

    def plain(value: Any) -> Any:
        if not isinstance(value, Tensor) or value.is_cuda:
            return value
        if torch_npu.get_npu_format(value) in _PLAIN_FORMATS:
            return value
        # From CANN 9.1 on, the conversion refuses a strided view.
        return torch_npu.npu_format_cast(value.contiguous(), _ND)

    return tuple(map(plain, arguments))
