"""Finds Triton and asks it what a device offers."""

import functools
import importlib
from dataclasses import dataclass
from typing import Any, Literal

import torch

# The driver does not report the unified buffer's size. The 950 has 256 KiB, of which its
# compiler keeps 8.
_NPU_BUFFER_BYTES = 192 * 1024
_NPU_950_BUFFER_BYTES = 248 * 1024


@dataclass(frozen=True)
class DeviceLimits:
    """All that tiling may know about a device."""

    kind: Literal["npu", "cuda"]
    cores: int  # vector cores, or streaming multiprocessors
    buffer_bytes: int  # one core's unified buffer, or one block's shared memory


@functools.cache
def require_triton(device: torch.device) -> None:
    """Raises an ImportError that says what to install unless Triton can target `device`."""
    if device.type == "npu":
        module = "triton.backends.ascend"
        remedy = (
            "install this package's `npu` extra, or run `pip install triton-ascend pybind11`. "
            "Uninstall `triton` first: both write the same folder"
        )
    else:
        module = "triton"
        remedy = "install the `triton` version that your torch asks for (`pip check` names it)"
    try:
        importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"driving_ops needs Triton for {device.type} tensors ({error}): {remedy}"
        ) from error


def active_driver() -> Any:
    """Triton's driver for this machine's accelerator."""
    import triton

    return triton.runtime.driver.active


def device_limits(device: torch.device) -> DeviceLimits:
    """The limits of `device`, queried once."""
    return _query_limits(active_driver(), device.index)


@functools.cache
def _query_limits(driver: Any, index: int) -> DeviceLimits:
    target = driver.get_current_target()
    properties = driver.utils.get_device_properties(index)
    if target.backend != "npu":
        return DeviceLimits(
            "cuda", properties["multiprocessor_count"], properties["max_shared_mem"]
        )
    is_950 = target.arch.startswith(("Ascend950", "Ascend910_95"))
    return DeviceLimits(
        "npu", properties["num_vectorcore"], _NPU_950_BUFFER_BYTES if is_950 else _NPU_BUFFER_BYTES
    )
