"""The ops behind `multi_scale_deformable_attn`.

With `in_pixels`, locations are in pixels, whose centres are at whole numbers. The convolution
gathers its columns that way.
"""

from dataclasses import dataclass
from typing import Any

from torch import Tensor

from .._runtime import checks
from .._runtime.operator import Call, Operator, OpFunction
from ..bilinear import function as bilinear
from . import onnx_form

_POINTS = (
    "Tensor spatial_shapes, Tensor level_start_index, Tensor sampling_locations, "
    "Tensor attention_weights, bool in_pixels"
)
_VALUE, _GRAD = ("B", "S", "H", "D"), ("B", "Q", "H", "D")


class _WithPoints:
    spatial_shapes: Tensor
    level_start_index: Tensor
    sampling_locations: Tensor
    attention_weights: Tensor

    @property
    def points(self) -> bilinear.Points:
        locations, weights = self.sampling_locations, self.attention_weights
        return self.spatial_shapes, self.level_start_index, locations, weights

    def check_points(self, *features: bilinear.Spec) -> None:
        bilinear.check_arguments(
            [
                *features,
                ("sampling_locations", self.sampling_locations, ("B", "Q", "H", "L", "P", 2)),
                ("attention_weights", self.attention_weights, ("B", "Q", "H", "L", "P")),
            ],
            [
                ("spatial_shapes", self.spatial_shapes, ("L", 2)),
                ("level_start_index", self.level_start_index, ("L",)),
            ],
        )


@dataclass
class Attention(_WithPoints, Call[Tensor]):
    schema = f"deformable_attention(Tensor value, {_POINTS}) -> Tensor"
    value: Tensor
    spatial_shapes: Tensor
    level_start_index: Tensor
    sampling_locations: Tensor
    attention_weights: Tensor
    in_pixels: bool

    def check(self) -> None:
        self.check_points(("value", self.value, _VALUE))
        bilinear.check_pixels(self.value.shape[1])

    def allocate(self) -> Tensor:
        batch, _, heads, depth = self.value.shape
        return self.value.new_empty(batch, self.attention_weights.shape[1], heads * depth)

    def cpu(self) -> Tensor:
        return bilinear.gather_on_cpu(
            "deformable_attention", self.allocate(), self.value, self.points, self.in_pixels
        )

    def onnx(self) -> Tensor:
        return onnx_form.attention(self.value, *self.points)


@dataclass
class ValueGrad(_WithPoints, Call[Tensor]):
    schema = f"deformable_attention_value_grad(Tensor grad, {_POINTS}, SymInt pixels) -> Tensor"
    grad: Tensor
    spatial_shapes: Tensor
    level_start_index: Tensor
    sampling_locations: Tensor
    attention_weights: Tensor
    in_pixels: bool
    pixels: int

    def check(self) -> None:
        self.check_points(("grad", self.grad, _GRAD))
        bilinear.check_pixels(self.pixels)

    def allocate(self) -> Tensor:
        batch, _, heads, depth = self.grad.shape
        return checks.new_result(self.grad, (batch, self.pixels, heads, depth), "pixels")

    def cpu(self) -> Tensor:
        kernel = "deformable_attention_value_grad"
        return bilinear.spread_on_cpu(
            kernel, self.allocate(), self.grad, self.points, self.in_pixels
        )


@dataclass
class PointGrads(_WithPoints, Call[tuple[Tensor, Tensor]]):
    """The gradients of `sampling_locations` and of `attention_weights`."""

    schema = (
        f"deformable_attention_point_grads(Tensor grad, Tensor value, {_POINTS}) "
        "-> (Tensor, Tensor)"
    )
    grad: Tensor
    value: Tensor
    spatial_shapes: Tensor
    level_start_index: Tensor
    sampling_locations: Tensor
    attention_weights: Tensor
    in_pixels: bool

    def check(self) -> None:
        self.check_points(("value", self.value, _VALUE), ("grad", self.grad, _GRAD))
        bilinear.check_pixels(self.value.shape[1])
        checks.dtype("grad", self.grad, self.value.dtype)

    def allocate(self) -> tuple[Tensor, Tensor]:
        return bilinear.empty_point_grads(self.points)

    def cpu(self) -> tuple[Tensor, Tensor]:
        return bilinear.point_grads_on_cpu(
            "deformable_attention_point_grads", self.grad, self.value, self.points, self.in_pixels
        )


class AttentionFunction(OpFunction):
    @staticmethod
    def save(ctx: Any, call: Attention, results: Tensor) -> tuple[Tensor | None, ...]:
        ctx.in_pixels, ctx.value_shape = call.in_pixels, call.value.shape
        return (call.value if any(ctx.needs_input_grad[1:]) else None, *call.points)

    @staticmethod
    def gradients(ctx: Any, grad: Tensor) -> dict[str, Tensor]:
        value, shapes, starts, locations, weights = ctx.saved_tensors
        points = shapes, starts, locations, weights
        grad = grad.reshape(*grad.shape[:2], *ctx.value_shape[2:]).contiguous()
        found = {}
        if "value" in ctx.wanted:
            found["value"] = value_grad(grad, *points, ctx.in_pixels, ctx.value_shape[1])
        if value is not None:
            both = point_grads(grad, value, *points, ctx.in_pixels)
            found["sampling_locations"], found["attention_weights"] = both
        return found


attention = Operator(Attention, AttentionFunction)
value_grad = Operator(ValueGrad)
point_grads = Operator(PointGrads)
