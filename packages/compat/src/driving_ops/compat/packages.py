"""The op packages. Any of them may be absent or too old: only calling its op is then an error."""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from .catalog import how_to_get, is_installed
from .missing import placeholder

__all__ = [
    "bev_pool",
    "box_iou",
    "deformable",
    "group_points",
    "roiaware_pool3d",
    "sparse_conv",
    "sparse_convolution",
    "voxelize",
    "voxelize_mmcv",
    "voxelize_sdk",
]


def _optional(package: str, submodule: str = "") -> ModuleType:
    module = ModuleType(f"driving_ops.{package}{submodule}")
    needed = f"the package {how_to_get(package.replace('_', '-'))}"
    if is_installed(package):
        installed = import_module(module.__name__)
        vars(module).update({name: getattr(installed, name) for name in installed.__all__})
        needed = f"a newer release of {needed}"
    vars(module)["__getattr__"] = lambda name: placeholder(
        module, name, ImportError, f"this call runs on {name}, which needs {needed}"
    )
    return module


if TYPE_CHECKING:
    from driving_ops import (
        bev_pool,
        box_iou,
        deformable,
        group_points,
        roiaware_pool3d,
        sparse_conv,
        voxelize,
    )
    from driving_ops.sparse_conv.modules import convolution as sparse_convolution
    from driving_ops.voxelize.compat import mmcv as voxelize_mmcv
    from driving_ops.voxelize.compat import mx_driving as voxelize_sdk
else:
    bev_pool = _optional("bev_pool")
    box_iou = _optional("box_iou")
    deformable = _optional("deformable")
    group_points = _optional("group_points")
    roiaware_pool3d = _optional("roiaware_pool3d")
    sparse_conv = _optional("sparse_conv")
    sparse_convolution = _optional("sparse_conv", ".modules.convolution")
    voxelize = _optional("voxelize")
    voxelize_mmcv = _optional("voxelize", ".compat.mmcv")
    voxelize_sdk = _optional("voxelize", ".compat.mx_driving")
