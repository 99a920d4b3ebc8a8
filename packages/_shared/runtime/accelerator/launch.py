"""The one way a kernel is started."""

import functools
from collections.abc import Callable
from typing import Any

import torch

from .device import active_driver, device_limits
from .tiling import Split

_COMPILE_TRIES = 4


def launch(kernel: Any, split: Split, *args: object, num_warps: int = 4, **named: object) -> None:
    """Runs `kernel(split.tasks, split.tasks_per_program, *args, **named)` on `split.programs`.

    It runs on the device of the first tensor in `args`, on that device's current stream. A split
    with no tasks launches nothing. `num_warps` matters on CUDA only.
    """
    if split.programs == 0:
        return
    device = next(arg.device for arg in (*args, *named.values()) if isinstance(arg, torch.Tensor))
    if device_limits(device).kind == "cuda":
        # A fused multiply-add rounds once, and would put border points in other cells.
        named.update(num_warps=num_warps, enable_fp_fusion=False)
    args = tuple(_readable(arg) for arg in args)
    named = {name: _readable(arg) for name, arg in named.items()}
    start = functools.partial(kernel[(split.programs,)], split.tasks, split.tasks_per_program)
    if device.index == active_driver().get_current_device():
        _retrying(start, args, named)
    else:
        with torch.get_device_module(device).device(device):
            _retrying(start, args, named)


def _retrying(start: Callable[..., None], args: tuple[object, ...], named: dict[str, Any]) -> None:
    """triton-ascend 3.2.0 reads freed memory as it compiles some kernels, and crashes at times."""
    for tries_left in reversed(range(_COMPILE_TRIES)):
        try:
            start(*args, **named)
        except Exception as error:
            if not tries_left or "[ConvertTritonIRToLinalgIR]" not in str(error):
                raise
        else:
            return


def _readable(arg: object) -> object:
    """The NPU reads masked addresses, so the index 0 that they are clamped to must exist."""
    return arg.new_zeros(1) if isinstance(arg, torch.Tensor) and arg.numel() == 0 else arg
