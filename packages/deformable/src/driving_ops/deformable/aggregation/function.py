"""The ops behind `deformable_aggregation`."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor

from .._runtime import checks
from .._runtime.operator import Call, Operator, OpFunction
from ..bilinear import function as bilinear
from . import onnx_form

_POINTS = (
    "Tensor spatial_shapes, Tensor level_start_index, Tensor sampling_locations, Tensor weights"
)
_FEATURES, _GRAD = ("B", "S", "C"), ("B", "A", "C")


class _WithPoints:
    spatial_shapes: Tensor
    level_start_index: Tensor
    sampling_locations: Tensor
    weights: Tensor

    @property
    def points(self) -> bilinear.Points:
        return self.spatial_shapes, self.level_start_index, self.sampling_locations, self.weights

    def check_points(self, *features: bilinear.Spec) -> None:
        bilinear.check_arguments(
            [
                *features,
                ("sampling_locations", self.sampling_locations, ("B", "A", "P", "N", 2)),
                ("weights", self.weights, ("B", "A", "P", "N", "L", "G")),
            ],
            [
                ("spatial_shapes", self.spatial_shapes, ("N", "L", 2)),
                ("level_start_index", self.level_start_index, ("N", "L")),
            ],
        )
        channels, groups = features[0][1].shape[2], self.weights.shape[5]
        if checks.known_true(groups == 0) or checks.known_true(channels % groups != 0):
            raise ValueError(
                f"the groups of weights must divide the {channels} channels, got {groups} groups"
            )


@dataclass
class Aggregation(_WithPoints, Call[Tensor]):
    schema = f"deformable_aggregation(Tensor features, {_POINTS}) -> Tensor"
    features: Tensor
    spatial_shapes: Tensor
    level_start_index: Tensor
    sampling_locations: Tensor
    weights: Tensor

    def check(self) -> None:
        self.check_points(("features", self.features, _FEATURES))
        bilinear.check_pixels(self.features.shape[1])

    def allocate(self) -> Tensor:
        return self.features.new_empty(*self.weights.shape[:2], self.features.shape[2])

    def cpu(self) -> Tensor:
        kernel = "deformable_aggregation"
        return bilinear.gather_on_cpu(kernel, self.allocate(), self.features, self.points)

    def onnx(self) -> Tensor:
        return onnx_form.aggregation(self.features, *self.points)


@dataclass
class FeaturesGrad(_WithPoints, Call[Tensor]):
    schema = (
        f"deformable_aggregation_features_grad(Tensor grad, {_POINTS}, SymInt pixels) -> Tensor"
    )
    grad: Tensor
    spatial_shapes: Tensor
    level_start_index: Tensor
    sampling_locations: Tensor
    weights: Tensor
    pixels: int

    def check(self) -> None:
        self.check_points(("grad", self.grad, _GRAD))
        bilinear.check_pixels(self.pixels)

    def allocate(self) -> Tensor:
        batch, _, channels = self.grad.shape
        return checks.new_result(self.grad, (batch, self.pixels, channels), "pixels")

    def cpu(self) -> Tensor:
        kernel = "deformable_aggregation_features_grad"
        return bilinear.spread_on_cpu(kernel, self.allocate(), self.grad, self.points)


@dataclass
class PointGrads(_WithPoints, Call[tuple[Tensor, Tensor]]):
    """The gradients of `sampling_locations` and of `weights`."""

    schema = (
        f"deformable_aggregation_point_grads(Tensor grad, Tensor features, {_POINTS}) "
        "-> (Tensor, Tensor)"
    )
    grad: Tensor
    features: Tensor
    spatial_shapes: Tensor
    level_start_index: Tensor
    sampling_locations: Tensor
    weights: Tensor

    def check(self) -> None:
        self.check_points(("features", self.features, _FEATURES), ("grad", self.grad, _GRAD))
        bilinear.check_pixels(self.features.shape[1])
        checks.dtype("grad", self.grad, self.features.dtype)

    def allocate(self) -> tuple[Tensor, Tensor]:
        return bilinear.empty_point_grads(self.points)

    def cpu(self) -> tuple[Tensor, Tensor]:
        kernel = "deformable_aggregation_point_grads"
        return bilinear.point_grads_on_cpu(kernel, self.grad, self.features, self.points)


class AggregationFunction(OpFunction):
    @staticmethod
    def save(ctx: Any, call: Aggregation, results: Tensor) -> tuple[Tensor | None, ...]:
        ctx.pixels = call.features.shape[1]
        return (call.features if any(ctx.needs_input_grad[1:]) else None, *call.points)

    @staticmethod
    def gradients(ctx: Any, grad: Tensor) -> dict[str, Tensor]:
        features, shapes, starts, locations, weights = ctx.saved_tensors
        points = shapes, starts, locations, weights
        grad, found = grad.contiguous(), {}
        if "features" in ctx.wanted:
            found["features"] = features_grad(grad, *points, ctx.pixels)
        if features is not None:
            found["sampling_locations"], found["weights"] = point_grads(grad, features, *points)
        return found


aggregation = Operator(Aggregation, AggregationFunction)
features_grad = Operator(FeaturesGrad)
point_grads = Operator(PointGrads)
