"""Internal: the one implementation behind both libraries' `Voxelization`."""

from collections.abc import Sequence
from typing import SupportsIndex

import torch
from torch import Tensor, nn

from .._runtime import checks
from .._runtime.checks import Numbers
from .._runtime.voxel_grid import voxel_grid
from ..dynamic_voxelize.function import dynamic_voxelize
from ..hard_voxelize.api import HardVoxels
from ..hard_voxelize.function import hard_voxelize

# One cap, or a (training, evaluation) pair.
MaxVoxels = SupportsIndex | Numbers


def voxelize(
    points: Tensor,
    voxel_size: Numbers,
    coors_range: Numbers,
    max_points: SupportsIndex,
    max_voxels: SupportsIndex,
    layout: str,
) -> HardVoxels | Tensor:
    """Hard voxelization in `layout`, or each point's z, y, x cell if either cap is -1.

    It calls the ops directly, since the libraries accept a grid that misses part of its range.
    """
    checks.tensors(points=points)
    sizes = checks.reals("voxel_size", voxel_size, 3)
    bounds = checks.reals("coors_range", coors_range, 6)
    # The ops check the grid too, but their errors would not use the libraries' argument names.
    if not torch.compiler.is_compiling():
        voxel_grid(sizes, bounds, ("voxel_size", "coors_range"))
    caps = _cap("max_points", max_points), _cap("max_voxels", max_voxels)
    if caps[0] == -1 or caps[1] == -1:
        return dynamic_voxelize(points, sizes, bounds, "ZYX")
    voxels, coors, counts, _ = hard_voxelize(points, None, sizes, bounds, layout, *caps, mean=False)
    return HardVoxels(counts.shape[0], voxels, coors, counts)


class GridModule(nn.Module):
    """Holds a checked grid as Python numbers, which `torch.compile` takes as constants."""

    _shown: Sequence[str] = ()

    def __init__(self, voxel_size: Numbers, point_cloud_range: Numbers) -> None:
        super().__init__()
        self.voxel_size = checks.reals("voxel_size", voxel_size, 3)
        self.point_cloud_range = checks.reals("point_cloud_range", point_cloud_range, 6)
        voxel_grid(self.voxel_size, self.point_cloud_range, ("voxel_size", "point_cloud_range"))

    def extra_repr(self) -> str:
        names = ("voxel_size", "point_cloud_range", *self._shown)
        return ", ".join(f"{name}={getattr(self, name)!r}" for name in names)


class CappedModule(GridModule):
    """Adds the caps on a voxel's points and on the voxels."""

    _shown: Sequence[str] = ("max_num_points", "max_voxels")

    def __init__(
        self,
        voxel_size: Numbers,
        point_cloud_range: Numbers,
        max_num_points: SupportsIndex,
        max_voxels: MaxVoxels = 20000,
        deterministic: bool = True,
    ) -> None:
        super().__init__(voxel_size, point_cloud_range)
        self.max_num_points = _cap("max_num_points", max_num_points)
        is_pair = isinstance(max_voxels, Sequence) or getattr(max_voxels, "ndim", 0) > 0
        pair = checks.integers("max_voxels", max_voxels if is_pair else [max_voxels] * 2, 2)
        self.max_voxels = tuple(_cap("max_voxels", cap) for cap in pair)
        self.deterministic = deterministic

    def _settings(self) -> tuple[list[float], list[float], int, int]:
        max_voxels = self.max_voxels[0 if self.training else 1]
        return self.voxel_size, self.point_cloud_range, self.max_num_points, max_voxels


def _cap(name: str, value: SupportsIndex) -> int:
    cap = checks.integer(name, value)
    if cap < 1 and cap != -1:
        raise ValueError(f"{name} must be at least 1, or -1 for no voxel tensor, got {cap}")
    return cap
