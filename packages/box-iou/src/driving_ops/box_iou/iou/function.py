"""The IoU ops, and the gradient of the aligned one."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor

from .._runtime import checks, native
from .._runtime.dtypes import sum_dtype
from .._runtime.operator import Call, Operator, OpFunction
from ..boxes import box_rows, check_boxes
from . import onnx
from .measure import Measure, measure_of


@dataclass
class Comparison:
    """The arguments that all these ops start with."""

    boxes_a: Tensor
    boxes_b: Tensor
    mode: str

    def measure(self) -> Measure:
        return measure_of(self.mode, None)

    def check_boxes(self) -> None:
        uses_height = bool(self.measure().uses_height)
        check_boxes("boxes_a", self.boxes_a, uses_height=uses_height)
        check_boxes("boxes_b", self.boxes_b, uses_height=uses_height)

    def new_tensor(self, *shape: int) -> Tensor:
        return self.boxes_a.new_empty(
            shape, dtype=sum_dtype(self.boxes_a.dtype, self.boxes_b.dtype)
        )

    def run(self, kernel: str, *tensors: Tensor) -> None:
        dtype = tensors[0].dtype
        rows = box_rows(self.boxes_a, dtype), box_rows(self.boxes_b, dtype)
        native.call(kernel, *rows, *self.measure(), *tensors)


@dataclass
class BevPairs(Comparison, Call[Tensor]):
    schema = "bev_iou(Tensor boxes_a, Tensor boxes_b, str mode) -> Tensor"

    def check(self) -> None:
        checks.shapes(("boxes_a", self.boxes_a, ("N", "k")), ("boxes_b", self.boxes_b, ("M", "k")))
        self.check_boxes()

    def allocate(self) -> Tensor:
        return self.new_tensor(self.boxes_a.shape[0], self.boxes_b.shape[0])

    def cpu(self) -> Tensor:
        result = self.allocate()
        self.run("pairwise_iou", result)
        return result


@dataclass
class SolidPairs(BevPairs):
    schema = "iou_3d(Tensor boxes_a, Tensor boxes_b, str mode, str z_origin) -> Tensor"
    z_origin: str

    def measure(self) -> Measure:
        return measure_of(self.mode, self.z_origin)


@dataclass
class AlignedComparison(Comparison):
    z_origin: str | None  # None for boxes seen from above

    def measure(self) -> Measure:
        return measure_of(self.mode, self.z_origin)

    def check_boxes(self) -> None:
        super().check_boxes()
        checks.shapes(("boxes_b", self.boxes_b, tuple(self.boxes_a.shape)))


@dataclass
class Aligned(AlignedComparison, Call[Tensor]):
    schema = "aligned_iou(Tensor boxes_a, Tensor boxes_b, str mode, str? z_origin) -> Tensor"

    def check(self) -> None:
        self.check_boxes()

    def allocate(self) -> Tensor:
        return self.new_tensor(*self.boxes_a.shape[:-1])

    def cpu(self) -> Tensor:
        result = self.allocate()
        self.run("aligned_iou", result.view(-1))
        return result

    def onnx(self) -> Tensor:
        return onnx.aligned_iou(self.boxes_a, self.boxes_b, self.measure())


@dataclass
class AlignedBackward(AlignedComparison, Call[tuple[Tensor, Tensor]]):
    schema = (
        "aligned_iou_backward(Tensor boxes_a, Tensor boxes_b, str mode, str? z_origin, "
        "Tensor grad) -> (Tensor, Tensor)"
    )
    grad: Tensor

    def check(self) -> None:
        self.check_boxes()
        checks.shapes(("grad", self.grad, tuple(self.boxes_a.shape[:-1])))
        checks.dtype("grad", self.grad, sum_dtype(self.boxes_a.dtype, self.boxes_b.dtype))

    def allocate(self) -> tuple[Tensor, Tensor]:
        return self.new_tensor(*self.boxes_a.shape), self.new_tensor(*self.boxes_a.shape)

    def cpu(self) -> tuple[Tensor, Tensor]:
        grad_a, grad_b = self.allocate()
        grad = self.grad.contiguous().view(-1)
        self.run("aligned_iou_backward", grad, grad_a.view(-1), grad_b.view(-1))
        return grad_a, grad_b


class AlignedFunction(OpFunction):
    @staticmethod
    def save(ctx: Any, call: Aligned, results: Tensor) -> tuple[Tensor, ...]:
        ctx.mode, ctx.z_origin = call.mode, call.z_origin
        return call.boxes_a, call.boxes_b

    @staticmethod
    def gradients(ctx: Any, grad: Tensor) -> dict[str, Tensor]:
        boxes_a, boxes_b = ctx.saved_tensors
        grad_a, grad_b = aligned_iou_backward(boxes_a, boxes_b, ctx.mode, ctx.z_origin, grad)
        return {"boxes_a": grad_a, "boxes_b": grad_b}


bev_iou = Operator(BevPairs, differentiable=False)
iou_3d = Operator(SolidPairs, differentiable=False)
aligned_iou = Operator(Aligned, AlignedFunction)
aligned_iou_backward = Operator(AlignedBackward)
