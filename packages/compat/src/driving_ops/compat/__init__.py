"""Runs unedited code written for mmcv, OpenPCDet or DrivingSDK on the driving-ops packages."""

from importlib.util import find_spec

from . import children, hooks, spconv_choice
from .libraries import DEVICES, LIBRARIES

__all__ = ["install"]
__version__ = "0.2.0"


def install(*libraries: str, cpu: bool = False, npu: bool = False) -> None:
    """Makes code written for `libraries` run on these packages, here and in child processes.

    The libraries are "mmcv" (with mmdet and mmdet3d), "pcdet", "mx_driving", "spconv" and
    "torch_scatter"; naming none means all. Each is adapted when it is imported, or now if it
    already was. Its calls keep their own signatures and conventions. Ops that we lack stay with the
    library's binary, and raise `NotImplementedError` if that is absent. Repeating a call changes
    nothing. `spconv` means driving-ops-sparse-conv, unless a CUDA build of it is installed.
    `torch_scatter` gets a stand-in only if it is absent or does not load.

    With `cpu`, code that names CUDA as its device gets the CPU. With `npu` it gets the NPU, through
    torch_npu's `transfer_to_npu`.
    """
    for library in libraries:
        if not isinstance(library, str) or library not in LIBRARIES:
            raise ValueError(f"libraries must be among {list(LIBRARIES)}, got {library!r}")
    devices = [device for device, wanted in (("cpu", cpu), ("npu", npu)) if wanted]
    if len({*devices, *children.choices()} & DEVICES.keys()) > 1:
        raise ValueError("CUDA can mean the CPU or the NPU, but both cpu and npu were asked for")
    if npu and not find_spec("torch_npu"):
        raise ModuleNotFoundError("npu needs the package torch-npu", name="torch_npu")
    chosen = [*(libraries or LIBRARIES), *devices]
    children.pass_on(chosen)
    spconv_choice.keep_if_imported()
    for choice in chosen:
        for watch in (LIBRARIES | DEVICES)[choice]:
            hooks.start(watch)


def _install_as_parent_did() -> None:
    if choices := children.choices():
        libraries = [library for library in LIBRARIES if library in choices]
        install(*libraries, cpu="cpu" in choices, npu="npu" in choices)
