"""The grouping ops. Grouping is linear, so it and its backward op are each other's derivative."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from torch import Tensor

from .._runtime import checks, native
from .._runtime.operator import Call, Operator, OpFunction


def check_indices(indices: Tensor, num_points: int) -> None:
    checks.index_dtype("indices", indices)
    checks.fits_int32("the number of points in features", indices.shape[0] * num_points)
    checks.fits_int32("the number of indices", indices.numel())


@dataclass
class Group(Call[Tensor]):
    schema = "group_points(Tensor features, Tensor indices) -> Tensor"
    features: Tensor
    indices: Tensor

    def check(self) -> None:
        features, indices = self.features, self.indices
        checks.feature_dtype("features", features)
        checks.shapes(
            ("features", features, ("B", "C", "N")), ("indices", indices, ("B", "M", "S"))
        )
        check_indices(indices, features.shape[2])

    def allocate(self) -> Tensor:
        return self.features.new_empty(*self.features.shape[:2], *self.indices.shape[1:])

    def cpu(self) -> Tensor:
        groups = self.allocate()
        native.call("group_points", self.features, self.indices.contiguous(), groups)
        return groups

    def onnx(self) -> Tensor:
        batches, channels, _ = self.features.shape
        slots = self.indices.long().flatten(1).unsqueeze(1).expand(-1, channels, -1)
        return self.features.gather(2, slots).reshape(batches, channels, *self.indices.shape[1:])


@dataclass
class GroupAfter(Call[Tensor]):
    """`cat([leading, group_points(features, indices)], 1)`, without writing the groups twice."""

    schema = "group_points_after(Tensor leading, Tensor features, Tensor indices) -> Tensor"
    leading: Tensor
    features: Tensor
    indices: Tensor

    def check(self) -> None:
        Group(self.features, self.indices).check()
        checks.dtype("leading", self.leading, self.features.dtype)
        checks.shapes(
            ("indices", self.indices, ("B", "M", "S")),
            ("leading", self.leading, ("B", "L", "M", "S")),
        )

    def allocate(self) -> Tensor:
        batches, channels, groups, samples = self.leading.shape
        return self.features.new_empty(batches, channels + self.features.shape[1], groups, samples)

    def with_groups(self, fill: Callable[[Tensor], object]) -> Tensor:
        """The result, whose channels after those of `leading` are written by `fill`."""
        result = self.allocate()
        # The kernel goes first: it asks for huge pages, which only untouched memory gets.
        fill(result[:, self.leading.shape[1] :])
        result[:, : self.leading.shape[1]] = self.leading
        return result

    def cpu(self) -> Tensor:
        indices = self.indices.contiguous()
        return self.with_groups(partial(native.call, "group_points", self.features, indices))


@dataclass
class GroupBackward(Call[Tensor]):
    schema = "group_points_backward(Tensor grad, Tensor indices, SymInt num_points) -> Tensor"
    grad: Tensor
    indices: Tensor
    num_points: int

    def check(self) -> None:
        grad, indices = self.grad, self.indices
        checks.feature_dtype("grad", grad)
        checks.shapes(("grad", grad, ("B", "C", "M", "S")), ("indices", indices, ("B", "M", "S")))
        checks.at_least("num_points", self.num_points, 0)
        check_indices(indices, self.num_points)

    def allocate(self) -> Tensor:
        return checks.new_result(self.grad, (*self.grad.shape[:2], self.num_points), "num_points")

    def cpu(self) -> Tensor:
        grad, grad_features = self.grad, self.allocate()
        if grad.numel() == 0:
            return grad_features.zero_()
        if grad.stride(3) != 1 or grad.stride(2) != grad.shape[3]:
            grad = grad.contiguous()
        native.call("group_points_backward", grad, self.indices.contiguous(), grad_features)
        return grad_features


class GroupFunction(OpFunction):
    @staticmethod
    def save(ctx: Any, call: Group, results: Tensor) -> tuple[Tensor, ...]:
        ctx.num_points = call.features.shape[2]
        return (call.indices,)

    @staticmethod
    def gradients(ctx: Any, grad: Tensor) -> dict[str, Tensor]:
        (indices,) = ctx.saved_tensors
        return {"features": backward_op(grad, indices, ctx.num_points)}


class GroupAfterFunction(OpFunction):
    @staticmethod
    def save(ctx: Any, call: GroupAfter, results: Tensor) -> tuple[Tensor, ...]:
        ctx.leading_channels, ctx.num_points = call.leading.shape[1], call.features.shape[2]
        return (call.indices,)

    @staticmethod
    def gradients(ctx: Any, grad: Tensor) -> dict[str, Tensor]:
        gradients = {"leading": grad[:, : ctx.leading_channels]}
        if "features" in ctx.wanted:
            gradients |= GroupFunction.gradients(ctx, grad[:, ctx.leading_channels :])
        return gradients


class GroupBackwardFunction(OpFunction):
    @staticmethod
    def save(ctx: Any, call: GroupBackward, results: Tensor) -> tuple[Tensor, ...]:
        return (call.indices,)

    @staticmethod
    def gradients(ctx: Any, grad: Tensor) -> dict[str, Tensor]:
        return {"grad": group_op(grad, *ctx.saved_tensors)}


group_op = Operator(Group, GroupFunction)
group_after_op = Operator(GroupAfter, GroupAfterFunction)
backward_op = Operator(GroupBackward, GroupBackwardFunction)
