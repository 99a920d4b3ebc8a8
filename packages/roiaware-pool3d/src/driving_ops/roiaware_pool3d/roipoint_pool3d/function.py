"""The point pooling op and its gradient.

The op's third result, `picks`, says where each pooled row came from: a point's number, counted
through all the clouds, or -1 in an empty box. Backward needs nothing else.

The op's rows have the features' dtype, as stored programs expect. The public call widens the
features first where that would round the points.
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from .._runtime import checks, native
from .._runtime.operator import Call, Operator, OpFunction
from .._runtime.z_origin import origin_level
from ..recentring import recentred_scene


def check_settings(num_sampled_points: int, z_origin: str) -> None:
    checks.at_least("num_sampled_points", num_sampled_points, 1)
    checks.fits_int32("num_sampled_points", num_sampled_points)
    origin_level(z_origin)


@dataclass
class PoolPoints(Call[tuple[Tensor, Tensor, Tensor]]):
    schema = (
        "roipoint_pool3d(Tensor points, Tensor point_features, Tensor boxes, "
        "SymInt num_sampled_points, str z_origin) -> (Tensor, Tensor, Tensor)"
    )
    points: Tensor
    point_features: Tensor
    boxes: Tensor
    num_sampled_points: int
    z_origin: str

    def check(self) -> None:
        checks.shapes(
            ("points", self.points, ("B", "N", 3)),
            ("point_features", self.point_features, ("B", "N", "C")),
            ("boxes", self.boxes, ("B", "T", 7)),
        )
        checks.float_dtype("points", self.points)
        checks.feature_dtype("point_features", self.point_features)
        checks.float_dtype("boxes", self.boxes)
        check_settings(self.num_sampled_points, self.z_origin)
        batches, box_count = self.boxes.shape[:2]
        checks.fits_int32("the number of points", batches * self.points.shape[1])
        rows = batches * box_count * self.num_sampled_points
        checks.fits_int32("the number of boxes times num_sampled_points", rows)

    def allocate(self) -> tuple[Tensor, Tensor, Tensor]:
        features, rows = self.point_features, (*self.boxes.shape[:2], self.num_sampled_points)
        return (
            checks.new_result(features, (*rows, 3 + features.shape[2]), "num_sampled_points"),
            features.new_empty(rows[:2], dtype=torch.int32),
            features.new_empty(rows, dtype=torch.int32),
        )

    def cpu(self) -> tuple[Tensor, Tensor, Tensor]:
        results = self.allocate()
        points, boxes = recentred_scene(self.points, self.boxes)
        native.call(
            "roipoint_pool3d",
            points.float().contiguous(),
            boxes.float().contiguous(),
            origin_level(self.z_origin),
            self.points.to(self.point_features.dtype).contiguous(),
            self.point_features.contiguous(),
            *results,
        )
        return results


@dataclass
class PoolPointsBackward(Call[Tensor]):
    """Gives `[B, N, 3 + C]`: the gradients of the points and of their features, side by side."""

    schema = "roipoint_pool3d_backward(Tensor grad, Tensor picks, SymInt num_points) -> Tensor"
    grad: Tensor
    picks: Tensor
    num_points: int

    def check(self) -> None:
        checks.shapes(
            ("grad", self.grad, ("B", "T", "S", "3 + C")), ("picks", self.picks, ("B", "T", "S"))
        )
        checks.feature_dtype("grad", self.grad)
        checks.dtype("picks", self.picks, torch.int32)
        checks.at_least("num_points", self.num_points, 0)
        checks.fits_int32("num_points", self.num_points)
        checks.fits_int32("the number of points", self.grad.shape[0] * self.num_points)
        checks.fits_int32("the number of picks", self.picks.numel())

    def allocate(self) -> Tensor:
        shape = self.grad.shape[0], self.num_points, self.grad.shape[3]
        return checks.new_result(self.grad, shape, "num_points")

    def cpu(self) -> Tensor:
        sums, rows = self.allocate(), native.dense_rows(self.grad.flatten(0, 2))
        native.call("roipoint_pool3d_backward", rows, self.picks.contiguous(), sums.flatten(0, 1))
        return sums


class PoolPointsFunction(OpFunction):
    @staticmethod
    def save(ctx: Any, call: PoolPoints, results: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        _, _, picks = results
        ctx.num_points = call.points.shape[1]
        return (picks,)

    @staticmethod
    def gradients(ctx: Any, grad: Tensor) -> dict[str, Tensor | None]:
        if ctx.wanted == {"boxes"}:
            return {"boxes": None}
        (picks,) = ctx.saved_tensors
        sums = pool_points_backward(grad, picks, ctx.num_points)
        return {"points": sums[..., :3], "point_features": sums[..., 3:], "boxes": None}


pool_points = Operator(PoolPoints, PoolPointsFunction)
pool_points_backward = Operator(PoolPointsBackward)
