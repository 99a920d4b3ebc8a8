"""Importing this stands in for packages that mmdet3d and OpenPCDet import and no detector uses.

They read data sets and images, and would more than double what there is to install. Any that is
installed is left alone.
"""

import sys
from collections.abc import Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

_UNUSED = {
    *("lyft_dataset_sdk", "nuscenes", "pandas", "pyquaternion"),
    *("SharedArray", "skimage", "torchvision", "trimesh"),
}


class _Empty(ModuleType):
    __version__ = "0"

    def __getattr__(self, name: str) -> type:
        if name.startswith("__"):
            raise AttributeError(name)
        return type(name, (), {})


class _LastResort(MetaPathFinder, Loader):
    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        return ModuleSpec(fullname, self, is_package=True) if self._covers(fullname) else None

    def _covers(self, name: str) -> bool:
        return name in _UNUSED or isinstance(sys.modules.get(name.rpartition(".")[0]), _Empty)

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _Empty(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        pass


sys.meta_path.append(_LastResort())
