"""Finds Triton and asks it what a device offers."""

import functools
import importlib
from typing import Literal, NamedTuple

import torch

from .triton_internals import active_driver, triton_ascend_release

# The driver does not report the unified buffer's size. The 950 has 256 KiB, of which its
# compiler keeps 8.
_NPU_BUFFER_BYTES = 192 * 1024
_NPU_950_BUFFER_BYTES = 248 * 1024
_TRITON_ASCEND_INDEX = "https://mirrors.huaweicloud.com/ascend/repos/pypi"
# The CANNs that triton-ascend 3.2.0 fails on, and what Huawei pairs with each.
_TRITON_ASCEND_FOR_CANN = {
    "9.0": "3.2.1",
    "9.1": "3.2.2",
    "9.2": "3.6.0 with torch 2.10 or 2.13, or 3.2.2.post2 with torch 2.7.1 or 2.9",
}


class DeviceLimits(NamedTuple):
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
            "install the triton-ascend for your CANN, and then this package's `npu` extra. "
            "docs/backends.md has the commands"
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
    if device.type == "npu":
        _refuse_failing_pair()


def _refuse_failing_pair() -> None:
    """This pair would stop at a C++ compiler's error, as Triton builds its driver."""
    # Only the release itself: its candidates and later builds of its branch lack the failing code.
    if triton_ascend_release() != "3.2.0":
        return
    cann = importlib.import_module("torch_npu.npu.utils").get_cann_version()
    if working := _TRITON_ASCEND_FOR_CANN.get(".".join(cann.split(".")[:2])):
        raise ImportError(
            f"triton-ascend 3.2.0 does not work with CANN {cann}, which needs {working}. PyPI "
            "has nothing after 3.2.0: run `pip uninstall -y triton triton-ascend`, then `pip "
            f"install triton-ascend==<version> --extra-index-url {_TRITON_ASCEND_INDEX}`"
        )


@functools.cache
def device_limits(device: torch.device) -> DeviceLimits:
    driver = active_driver()
    target = driver.get_current_target()
    properties = driver.utils.get_device_properties(device.index)
    if target.backend != "npu":
        return DeviceLimits(
            "cuda", properties["multiprocessor_count"], properties["max_shared_mem"]
        )
    is_950 = target.arch.startswith(("Ascend950", "Ascend910_95"))
    return DeviceLimits(
        "npu", properties["num_vectorcore"], _NPU_950_BUFFER_BYTES if is_950 else _NPU_BUFFER_BYTES
    )
