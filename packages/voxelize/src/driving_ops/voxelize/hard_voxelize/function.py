"""The op behind `hard_voxelize` and `voxelize_batch`, and its gradient."""

from array import array
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor

from .._runtime import checks, native
from .._runtime.dtypes import sum_dtype
from .._runtime.operator import Call, Operator, OpFunction, unknown_length
from ..arguments import OnGrid

# voxels, coors, num_points_per_voxel, and places: int32 [2, N], each point's voxel and its slot
# there. A point that was not kept has the slot -1, and then its voxel means nothing.
Results = tuple[Tensor, Tensor, Tensor, Tensor]


@dataclass
class HardVoxelize(Call[Results], OnGrid):
    schema = (
        "hard_voxelize(Tensor points, SymInt[]? cloud_sizes, float[] voxel_sizes, "
        "float[] coor_ranges, str layout, SymInt max_points, SymInt max_voxels, bool mean) "
        "-> (Tensor, Tensor, Tensor, Tensor)"
    )
    points: Tensor  # a batch's clouds, end to end
    cloud_sizes: list[int] | None  # without these, `coors` has no batch column
    voxel_sizes: list[float]
    coor_ranges: list[float]
    layout: str
    max_points: int
    max_voxels: int
    mean: bool

    def check(self) -> None:
        self.check_points_on_grid(self.points)
        checks.at_least("max_points", self.max_points, 1)
        checks.at_least("max_voxels", self.max_voxels, 1)
        if self.cloud_sizes is not None:
            for size in self.cloud_sizes:
                checks.at_least("each of cloud_sizes", size, 0)
            if checks.known_true(sum(self.cloud_sizes) != (total := self.points.shape[0])):
                raise ValueError(f"cloud_sizes must add up to {total}, got {self.cloud_sizes}")

    def allocate(self) -> Results:
        return *self.allocate_voxels(unknown_length()), self.allocate_places()

    def allocate_places(self) -> Tensor:
        return self.points.new_empty(2, self.points.shape[0], dtype=torch.int32)

    def allocate_voxels(self, count: int) -> tuple[Tensor, Tensor, Tensor]:
        points, features = self.points, self.points.shape[1]
        shape = (count, features) if self.mean else (count, self.max_points, features)
        coors = points.new_empty(count, 3 if self.cloud_sizes is None else 4, dtype=torch.int32)
        return checks.new_result(points, shape, "max_points"), coors, coors.new_empty(count)

    def cpu(self) -> Results:
        points, places = native.dense_rows(self.points), self.allocate_places()
        point_offsets = voxel_offsets = None
        if self.cloud_sizes is not None:
            offsets = array("q", accumulate(self.cloud_sizes, initial=0))
            point_offsets = torch.frombuffer(offsets, dtype=torch.int64)
            voxel_offsets = torch.empty_like(point_offsets)
        shared = points, point_offsets, self.native_grid(), places, voxel_offsets
        results = self.allocate_voxels(native.call("number_voxels", *shared, self.max_voxels))
        native.call("fill_voxels", *shared, self.max_points, *results)
        return *results, places


@dataclass
class HardVoxelizeBackward(Call[Tensor]):
    schema = "hard_voxelize_backward(Tensor grad, Tensor places) -> Tensor"
    grad: Tensor  # [M, S, F]. With S = 1, as for a mean, a voxel's points all take its row.
    places: Tensor

    def check(self) -> None:
        grad, places = self.grad, self.places
        checks.feature_dtype("grad", grad)
        checks.dtype("places", places, torch.int32)
        checks.shapes(("grad", grad, ("M", "S", "F")), ("places", places, (2, "N")))
        checks.at_least("the last size of grad", grad.shape[2], 3)
        checks.fits_int32("the number of voxels", grad.shape[0])
        checks.fits_int32("the number of points", places.shape[1])

    def allocate(self) -> Tensor:
        return self.grad.new_empty(self.places.shape[1], self.grad.shape[2])

    def cpu(self) -> Tensor:
        grad_points, places = self.allocate(), self.places.contiguous()
        native.call("hard_voxelize_backward", self.grad.contiguous(), places, grad_points)
        return grad_points


class HardVoxelizeFunction(OpFunction):
    @staticmethod
    def save(ctx: Any, call: HardVoxelize, results: Results) -> tuple[Tensor | None, ...]:
        voxels, _, counts, places = results
        return places, counts.to(sum_dtype(voxels.dtype)) if call.mean else None

    @staticmethod
    def gradients(ctx: Any, grad: Tensor) -> dict[str, Tensor]:
        places, counts = ctx.saved_tensors
        if counts is not None:
            grad = (grad / counts[:, None]).to(grad.dtype)[:, None]
        return {"points": hard_voxelize_backward(grad, places)}


hard_voxelize = Operator(HardVoxelize, HardVoxelizeFunction)
hard_voxelize_backward = Operator(HardVoxelizeBackward)
