"""The grouping ops. Grouping is linear, so it and its backward op are each other's derivative."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from .._runtime import checks
from .._runtime.operator import Operator
from . import accelerator, cpu, onnx

_GroupInto = Callable[[Tensor, Tensor, Tensor], Tensor]


def _check_sizes(indices: Tensor, num_points: int) -> None:
    checks.indices("indices", indices)
    checks.countable("the number of points in features", indices.shape[0] * num_points)
    checks.countable("the number of indices", indices.numel())


def _check(features: Tensor, indices: Tensor) -> None:
    checks.features("features", features)
    checks.shapes(("features", features, ("B", "C", "N")), ("indices", indices, ("B", "M", "S")))
    _check_sizes(indices, features.shape[2])


def _check_after(leading: Tensor, features: Tensor, indices: Tensor) -> None:
    _check(features, indices)
    checks.dtype("leading", leading, features.dtype)
    checks.shapes(("indices", indices, ("B", "M", "S")), ("leading", leading, ("B", "L", "M", "S")))


def _check_backward(grad: Tensor, indices: Tensor, num_points: int) -> None:
    checks.features("grad", grad)
    checks.shapes(("grad", grad, ("B", "C", "M", "S")), ("indices", indices, ("B", "M", "S")))
    checks.at_least("num_points", num_points, 0)
    _check_sizes(indices, num_points)


class Group(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, features: Tensor, indices: Tensor) -> Tensor:
        result = group_op.without_autograd(features, indices)
        ctx.save_for_backward(indices)
        ctx.num_points = features.shape[2]
        return result

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return backward_op(grad, ctx.saved_tensors[0], ctx.num_points), None


class GroupAfter(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, leading: Tensor, features: Tensor, indices: Tensor) -> Tensor:
        result = group_after_op.without_autograd(leading, features, indices)
        ctx.save_for_backward(indices)
        ctx.leading_channels, ctx.num_points = leading.shape[1], features.shape[2]
        return result

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor | None, None]:
        (indices,) = ctx.saved_tensors
        leading, grouped = grad[:, : ctx.leading_channels], grad[:, ctx.leading_channels :]
        needed = ctx.needs_input_grad[1]
        return leading, backward_op(grouped, indices, ctx.num_points) if needed else None, None


class GroupBackward(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, grad: Tensor, indices: Tensor, num_points: int) -> Tensor:
        ctx.save_for_backward(indices)
        return backward_op.without_autograd(grad, indices, num_points)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        return group_op(grad, ctx.saved_tensors[0]), None, None


def _empty(features: Tensor, indices: Tensor) -> Tensor:
    batches, groups, samples = indices.shape
    return features.new_empty(batches, features.shape[1], groups, samples)


def _empty_after(leading: Tensor, features: Tensor, indices: Tensor) -> Tensor:
    batches, channels, groups, samples = leading.shape
    return features.new_empty(batches, channels + features.shape[1], groups, samples)


def _empty_backward(grad: Tensor, indices: Tensor, num_points: int) -> Tensor:
    return grad.new_empty(grad.shape[0], grad.shape[1], num_points)


def _group(group_into: _GroupInto, features: Tensor, indices: Tensor) -> Tensor:
    return group_into(features, indices, _empty(features, indices))


def _group_after(
    group_into: _GroupInto, leading: Tensor, features: Tensor, indices: Tensor
) -> Tensor:
    result = _empty_after(leading, features, indices)
    group_into(features, indices, result[:, leading.shape[1] :])
    result[:, : leading.shape[1]] = leading
    return result


group_op: Operator[Tensor] = Operator(
    "group_points(Tensor features, Tensor indices) -> Tensor",
    check=_check,
    fake=_empty,
    cpu=partial(_group, cpu.group_into),
    accelerator=partial(_group, accelerator.group_into),
    function=Group,
    onnx=onnx.group_points,
)

# cat([leading, group_points(features, indices)], 1), without writing the groups twice.
group_after_op: Operator[Tensor] = Operator(
    "group_points_after(Tensor leading, Tensor features, Tensor indices) -> Tensor",
    check=_check_after,
    fake=_empty_after,
    cpu=partial(_group_after, cpu.group_into),
    accelerator=partial(_group_after, accelerator.group_into),
    function=GroupAfter,
)

backward_op: Operator[Tensor] = Operator(
    "group_points_backward(Tensor grad, Tensor indices, SymInt num_points) -> Tensor",
    check=_check_backward,
    fake=_empty_backward,
    cpu=cpu.group_points_backward,
    accelerator=accelerator.group_points_backward,
    function=GroupBackward,
)
