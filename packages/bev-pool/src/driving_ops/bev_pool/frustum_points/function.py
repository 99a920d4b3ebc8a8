"""The op behind `frustum_points`."""

from typing import Any

import torch
from torch import Tensor

from .._runtime import checks
from .._runtime.operator import Operator
from ..arguments import check_extent
from . import accelerator, cpu
from .gradient import frustum_gradients
from .operands import empty_points


def _check(
    intrinsics: Tensor,
    camera_to_ego: Tensor,
    depths: Tensor,
    post_rots: Tensor | None,
    post_trans: Tensor | None,
    image_size: list[int],
    feature_size: list[int],
) -> None:
    cameras: list[tuple[str, Tensor, tuple[str | int, ...]]] = [
        ("intrinsics", intrinsics, ("B", "N", 3, 3)),
        ("camera_to_ego", camera_to_ego, ("B", "N", 4, 4)),
    ]
    if post_rots is not None:
        cameras.append(("post_rots", post_rots, ("B", "N", 3, 3)))
    if post_trans is not None:
        cameras.append(("post_trans", post_trans, ("B", "N", 3)))
    for name, tensor, _ in cameras:
        checks.floats(name, tensor)
    if depths.dtype not in (torch.int32, torch.int64):
        checks.floats("depths", depths)
    checks.shapes(*cameras, ("depths", depths, ("depths",)))
    for name, size, least in (("image_size", image_size, 1), ("feature_size", feature_size, 0)):
        if len(size) != 2:
            raise ValueError(f"{name} must be (height, width), got {size}")
        for extent in size:
            checks.at_least(name, extent, least)
            checks.countable(name, extent)
    check_extent("B, N, depths, h, w", (*intrinsics.shape[:2], depths.shape[0], *feature_size))


def _fake(intrinsics: Tensor, camera_to_ego: Tensor, depths: Tensor, *rest: Any) -> Tensor:
    return empty_points(intrinsics, depths, rest[-1])


class _FrustumPoints(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> Tensor:
        *tensors, ctx.image_size, _ = arguments
        ctx.save_for_backward(*tensors)
        return frustum_points.without_autograd(*arguments)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        gradients = frustum_gradients(grad, ctx.image_size, *ctx.saved_tensors)
        wanted = zip(gradients, ctx.needs_input_grad, strict=False)
        return *[gradient if needed else None for gradient, needed in wanted], None, None


frustum_points: Operator[Tensor] = Operator(
    "bev_frustum_points(Tensor intrinsics, Tensor camera_to_ego, Tensor depths, Tensor? post_rots, "
    "Tensor? post_trans, SymInt[] image_size, SymInt[] feature_size) -> Tensor",
    check=_check,
    fake=_fake,
    cpu=cpu.frustum_points,
    accelerator=accelerator.frustum_points,
    function=_FrustumPoints,
)
