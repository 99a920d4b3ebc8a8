"""The compilers that test backends use, and their places in the user's cache folder.

nox installs them, so this module imports nothing that nox lacks.
"""

import os
import platform
import sys
from dataclasses import dataclass
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "driving-ops")


@dataclass(frozen=True)
class Toolchain:
    """Pinned packages in a folder named after them, so that any releases can coexist."""

    pins: tuple[str, ...]
    from_conda: bool = False

    @property
    def name(self) -> str:
        return "+".join(self.pins).replace("==", "-")

    @property
    def folder(self) -> Path:
        host = f"{platform.machine()}-{sys.implementation.cache_tag}"
        return CACHE / "toolchains" / host / self.name


# The release that the CUDA build of ci/requirements/torch.txt depends on.
CUDA_TRITON = Toolchain(("triton==3.7.1",))
# triton-ascend imports pybind11 without declaring it, and has wheels up to Python 3.11.
ASCEND_TRITON = Toolchain(("triton-ascend==3.2.0", "pybind11==3.1.0"))
NEWER_TRITON_RELEASE = "3.6.0"
NEWER_TRITON = Toolchain((f"triton=={NEWER_TRITON_RELEASE}",))
# With CUDA_TRITON and NEWER_TRITON, a release of each Triton that has a direct launch.
OTHER_TRITONS = tuple(
    Toolchain((f"triton=={release}",))
    for release in ("3.2.0", "3.3.1", "3.4.0", "3.5.1", "3.8.0", "3.9.0")
)
ASCEND_COMPILERS = {
    release: Toolchain((f"ascendnpu-ir=={release}",)) for release in ("1.0.0", "1.1.0", "1.2.0")
}
MLIR = Toolchain(("mlir==19.1.7", "llvm-tools==19.1.7"), from_conda=True)
