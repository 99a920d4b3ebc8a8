"""The ops that group stacked clouds. As in function.py, each is the other's derivative."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor

from .._runtime import checks, native
from .._runtime.operator import Call, Operator, OpFunction
from ..clouds import check_batch_counts


def _check_indexing(call: "StackedGroup | StackedGroupBackward", num_points: int) -> None:
    checks.index_dtype("indices", call.indices)
    checks.fits_int32("the number of points in features", num_points)
    checks.fits_int32("the number of indices", call.indices.numel())
    check_batch_counts(
        features_batch_cnt=call.features_batch_cnt, indices_batch_cnt=call.indices_batch_cnt
    )


def _indexing(call: "StackedGroup | StackedGroupBackward") -> tuple[Tensor, ...]:
    return call.indices, call.features_batch_cnt, call.indices_batch_cnt


@dataclass
class StackedGroup(Call[Tensor]):
    schema = (
        "stacked_group_points(Tensor features, Tensor indices, Tensor features_batch_cnt, "
        "Tensor indices_batch_cnt) -> Tensor"
    )
    features: Tensor
    indices: Tensor
    features_batch_cnt: Tensor
    indices_batch_cnt: Tensor

    def check(self) -> None:
        checks.feature_dtype("features", self.features)
        checks.shapes(
            ("features", self.features, ("N", "C")), ("indices", self.indices, ("M", "S"))
        )
        _check_indexing(self, self.features.shape[0])

    def allocate(self) -> Tensor:
        groups, samples = self.indices.shape
        return self.features.new_empty(groups, self.features.shape[1], samples)

    def cpu(self) -> Tensor:
        groups, indexing = self.allocate(), map(Tensor.contiguous, _indexing(self))
        native.call("stacked_group_points", native.dense_rows(self.features), *indexing, groups)
        return groups


@dataclass
class StackedGroupBackward(Call[Tensor]):
    schema = (
        "stacked_group_points_backward(Tensor grad, Tensor indices, Tensor features_batch_cnt, "
        "Tensor indices_batch_cnt, SymInt num_points) -> Tensor"
    )
    grad: Tensor
    indices: Tensor
    features_batch_cnt: Tensor
    indices_batch_cnt: Tensor
    num_points: int

    def check(self) -> None:
        checks.feature_dtype("grad", self.grad)
        checks.shapes(("grad", self.grad, ("M", "C", "S")), ("indices", self.indices, ("M", "S")))
        checks.at_least("num_points", self.num_points, 0)
        _check_indexing(self, self.num_points)

    def allocate(self) -> Tensor:
        return checks.new_result(self.grad, (self.num_points, self.grad.shape[1]), "num_points")

    def cpu(self) -> Tensor:
        result, indexing = self.allocate(), map(Tensor.contiguous, _indexing(self))
        native.call("stacked_group_points_backward", self.grad.contiguous(), *indexing, result)
        return result


class StackedGroupFunction(OpFunction):
    @staticmethod
    def save(ctx: Any, call: StackedGroup, results: Tensor) -> tuple[Tensor, ...]:
        ctx.num_points = call.features.shape[0]
        return _indexing(call)

    @staticmethod
    def gradients(ctx: Any, grad: Tensor) -> dict[str, Tensor]:
        indices, point_counts, group_counts = ctx.saved_tensors
        return {"features": backward_op(grad, indices, point_counts, group_counts, ctx.num_points)}


class StackedGroupBackwardFunction(OpFunction):
    @staticmethod
    def save(ctx: Any, call: StackedGroupBackward, results: Tensor) -> tuple[Tensor, ...]:
        return _indexing(call)

    @staticmethod
    def gradients(ctx: Any, grad: Tensor) -> dict[str, Tensor]:
        return {"grad": stacked_group_op(grad, *ctx.saved_tensors)}


stacked_group_op = Operator(StackedGroup, StackedGroupFunction)
backward_op = Operator(StackedGroupBackward, StackedGroupBackwardFunction)
