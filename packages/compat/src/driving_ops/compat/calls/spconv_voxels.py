"""spconv's voxelizers, for torch's tensors and for cumm's. Cells and grids are z, y, x."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from . import voxels


@dataclass(eq=False)
class PointToVoxel:
    """It works on the device of the points that it is given."""

    vsize_xyz: Sequence[float]
    coors_range_xyz: Sequence[float]
    num_point_features: int
    max_num_voxels: int
    max_num_points_per_voxel: int
    device: torch.device | str = "cpu"

    def __post_init__(self) -> None:
        sizes, bounds = tuple(map(float, self.vsize_xyz)), tuple(map(float, self.coors_range_xyz))
        if len(sizes) != 3:
            raise ValueError(f"vsize_xyz must have 3 entries, got {len(sizes)}")
        self._grid = sizes, bounds
        self.grid_size = list(voxels.grid_size(sizes, bounds)[::-1])
        self.vsize, self.coors_range = list(sizes[::-1]), [*bounds[2::-1], *bounds[:2:-1]]

    def __call__(
        self, pc: Tensor, clear_voxels: bool = True, empty_mean: bool = False
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The voxels' points, cells and counts. `empty_mean` pads with a voxel's mean point."""
        if pc.ndim != 2 or pc.shape[1] != self.num_point_features:
            raise ValueError(
                f"pc must have shape [N, {self.num_point_features}], got {list(pc.shape)}"
            )
        caps = self.max_num_points_per_voxel, self.max_num_voxels
        _, points, cells, counts = voxels.hard_voxelize(pc, *self._grid, *caps, "ZYX")
        points = points.float()
        if empty_mean:
            is_padding = torch.arange(points.shape[1], device=pc.device) >= counts[:, None]
            means = points.sum(1, keepdim=True) / counts[:, None, None]
            points = torch.where(is_padding[..., None], means, points)
        return points, cells, counts

    def generate_voxel_with_id(
        self, pc: Tensor, clear_voxels: bool = True, empty_mean: bool = False
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Also each point's voxel, or -1."""
        points, cells, counts = self(pc, clear_voxels, empty_mean)
        both = torch.cat([cells, voxels.point_cells(pc.detach(), *self._grid, "ZYX")]).long()
        # A point outside the grid has -1 on every axis, and so a key that no voxel has.
        keys = (both[:, 0] * self.grid_size[1] + both[:, 1]) * self.grid_size[2] + both[:, 2]
        distinct, groups = keys.unique(return_inverse=True)
        voxel_of_group = torch.full_like(distinct, -1)
        voxel_of_group[groups[: len(cells)]] = torch.arange(len(cells), device=pc.device)
        return points, cells, counts, voxel_of_group[groups[len(cells) :]]


def gather_features_by_pc_voxel_id(
    seg_res_features: Tensor, pc_voxel_id: Tensor, invalid_value: float = 0
) -> Tensor:
    """The row of each point's voxel. An id of -1 reads the row that is added at the end."""
    filler = seg_res_features.new_full((1, *seg_res_features.shape[1:]), invalid_value)
    return torch.cat([seg_res_features, filler])[pc_voxel_id.to(filler.device)]


@dataclass(eq=False)
class ArrayView:
    """As much of cumm's tensor as carries a NumPy array to a voxelizer and back."""

    array: Any

    @property
    def shape(self) -> list[int]:
        return list(self.array.shape)

    def numpy(self) -> Any:
        return self.array.copy()

    def numpy_view(self) -> Any:
        return self.array


class Point2VoxelCPU3d(PointToVoxel):
    def point_to_voxel(self, points: Any, clear_voxels: bool = True) -> tuple[ArrayView, ...]:
        return self._on_arrays(points, empty_mean=False)

    def point_to_voxel_empty_mean(
        self, points: Any, clear_voxels: bool = True
    ) -> tuple[ArrayView, ...]:
        return self._on_arrays(points, empty_mean=True)

    def _on_arrays(self, points: Any, empty_mean: bool) -> tuple[ArrayView, ...]:
        results = self(torch.from_numpy(points.numpy()), empty_mean=empty_mean)
        return tuple(ArrayView(result.numpy()) for result in results)
