"""Other projects' CUDA extensions, built from checkouts in the folder that DRIVING_OPS_PEERS names.

The checkouts are only read. Each extension is called through its project's own Python wrapper.
"""

import os
import re
import subprocess
import sys
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any
from unittest.mock import patch

import torch

_BUILDS = Path(__file__).resolve().parents[5] / "build/peers" / torch.__version__
_FLAGS = ["-O2", "-DWITH_CUDA"]
# All that OpenPCDet's wrappers take from the rest of it. No case enlarges its boxes.
_PCDET_UTILS: Any = SimpleNamespace(
    common_utils=None, box_utils=SimpleNamespace(enlarge_box3d=lambda boxes, _: boxes)
)


@dataclass(frozen=True)
class Extension:
    """`folder` holds the sources in `src`, and `wrapper`.py, which imports them as `name`."""

    folder: str
    name: str
    wrapper: str

    def build(self) -> None:
        os.environ["CUDA_HOME"] = os.environ.get("CUDA_HOME") or _toolkit()
        from torch.utils import cpp_extension  # reads CUDA_HOME as it is imported

        sources = sorted(
            str(path) for path in (self.path() / "src").iterdir() if path.suffix in (".cpp", ".cu")
        )
        self._library.parent.mkdir(parents=True, exist_ok=True)
        # The builder would wait for ever on the lock of a build that was killed.
        self._library.with_name("lock").unlink(missing_ok=True)
        with patch.dict(os.environ, CPLUS_INCLUDE_PATH=_last_include_path()):
            cpp_extension.load(
                self.name, sources, _FLAGS, _FLAGS, build_directory=str(self._library.parent)
            )

    def ops(self) -> Any:
        """The wrapper, imported without the rest of its project and what that depends on."""
        folder, parts = str(self.path()), self._package.split(".")
        qualified = f"{self._package}.{self.name}"
        if qualified not in sys.modules:
            sys.modules[qualified] = self._load(qualified)
        for depth in range(1, len(parts) + 1):
            name = ".".join(parts[:depth])
            sys.modules.setdefault(name, ModuleType(name)).__path__ = [folder]
        sys.modules[".".join([*parts[:-2], "utils"])] = _PCDET_UTILS
        with patch.object(sys, "dont_write_bytecode", True):
            return import_module(f"{self._package}.{self.wrapper}")

    def path(self) -> Path:
        root = os.environ.get("DRIVING_OPS_PEERS")
        if not root or not Path(root, self.folder).is_dir():
            raise ImportError(f"no folder of peers holds {self.folder}")
        return Path(root, self.folder)

    def _load(self, qualified: str) -> ModuleType:
        spec = spec_from_file_location(qualified, self._library)
        if not (spec and spec.loader and self._library.exists()):
            raise ImportError(f"{self.name} has not been built")
        module = module_from_spec(spec)
        spec.loader.exec_module(module)
        return module

    @property
    def _package(self) -> str:
        return "checkouts." + self.folder.replace("/", ".")

    @property
    def _library(self) -> Path:
        return _BUILDS / self.name / f"{self.name}.so"


def _toolkit() -> str:
    """nvcc's own word on where it lives; torch guesses wrongly when PATH holds a link to it."""
    dry_run = ["nvcc", "--dryrun", "-E", "-x", "cu", os.devnull]
    steps = subprocess.check_output(dry_run, stderr=subprocess.STDOUT, text=True)
    return str(Path(re.findall(r"_HERE_=(.*)", steps)[0]).parent)


def _last_include_path() -> str:
    """torch's headers need cuBLAS's and cuSPARSE's, which a bare nvcc lacks and its wheels have."""
    wheels = find_spec("nvidia")
    roots = (wheels and wheels.submodule_search_locations) or []
    folders = [str(folder) for root in roots for folder in Path(root).glob("*/include")]
    return os.pathsep.join(filter(None, [os.environ.get("CPLUS_INCLUDE_PATH"), *folders]))
