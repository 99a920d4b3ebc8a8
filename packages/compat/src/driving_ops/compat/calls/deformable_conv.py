"""The two deformable convolutions, which mmcv and DrivingSDK call alike."""

import operator
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor

from ..packages import deformable
from .precision import at_least_float32, is_under_autocast

Sizes = int | Sequence[int]


def deform_conv2d(
    x: Tensor,
    offset: Tensor,
    weight: Tensor,
    stride: Sizes = 1,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    groups: int = 1,
    deformable_groups: int = 1,
    bias: bool = False,
    im2col_step: int = 32,
) -> Tensor:
    if bias is not False and bias is not None:
        raise ValueError(f"bias must be False, as only the modulated form has one, got {bias}")
    window = stride, padding, dilation
    return modulated_deform_conv2d(
        x, offset, None, weight, None, *window, groups, deformable_groups
    )


def modulated_deform_conv2d(
    x: Tensor,
    offset: Tensor,
    mask: Tensor | None,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    groups: int = 1,
    deformable_groups: int = 1,
) -> Tensor:
    """Computes in the dtype of `offset`, whatever autocast would pick."""
    _check_groups(x, offset, weight, groups, deformable_groups)
    if not offset.is_floating_point():
        raise TypeError(f"offset must have a float dtype, got {offset.dtype}")
    stride, padding, dilation = window = as_pairs(stride=stride, padding=padding, dilation=dilation)
    if offset.requires_grad and torch.is_grad_enabled():
        offset = _without_slope_at_minus_one(offset, weight.shape[2:], *window)
    x, weight = x.to(offset.dtype), weight.to(offset.dtype)
    with torch.autocast(x.device.type, enabled=False) if is_under_autocast(x) else nullcontext():
        return deformable.deform_conv2d(x, offset, weight, bias, stride, padding, dilation, mask)


def as_pairs(**given: Any) -> list[tuple[int, int]]:
    """Each size for the height and the width."""
    pairs = []
    for name, sizes in given.items():
        is_pair = isinstance(sizes, Sequence) or getattr(sizes, "ndim", 0) > 0
        try:
            height, width = map(operator.index, sizes if is_pair else (sizes, sizes))
        except (TypeError, ValueError) as error:
            raise ValueError(f"{name} must be one integer or two, got {sizes!r}") from error
        pairs.append((height, width))
    return pairs


def _check_groups(
    x: Tensor, offset: Tensor, weight: Tensor, groups: int, deformable_groups: int
) -> None:
    """The package reads both counts from the shapes, so it cannot see that they disagree."""
    for name, tensor in (("input", x), ("offset", offset), ("weight", weight)):
        if tensor.ndim != 4:
            raise ValueError(f"{name} must have 4 dimensions, got {list(tensor.shape)}")
    if weight.shape[1] * groups != x.shape[1]:
        raise ValueError(
            f"groups must split the input's {x.shape[1]} channels into the weight's "
            f"{weight.shape[1]}, got {groups}"
        )
    per_group = 2 * weight.shape[2] * weight.shape[3]
    if offset.shape[1] != deformable_groups * per_group:
        raise ValueError(
            f"offset must have {per_group} channels for each of the {deformable_groups} deformable "
            f"groups, got {offset.shape[1]}"
        )


def _without_slope_at_minus_one(
    offset: Tensor, kernel: Sequence[int], *window: Sequence[int]
) -> Tensor:
    """The same offsets, with no gradient for one that puts its tap on row or column -1 exactly.

    The sample has a kink there. mmcv takes the slope outside the map, and the package the one
    inside. Every padded layer starts on this kink, as its offsets start at zero.
    """
    moves = at_least_float32(offset.detach()).unflatten(1, (-1, *kernel, 2))
    lines = []
    for axis, (stride, padding, dilation) in enumerate(zip(*window, strict=True)):
        taps = torch.arange(kernel[axis], device=offset.device) * dilation - padding
        outputs = torch.arange(offset.shape[2 + axis], device=offset.device) * stride
        lines.append(taps[:, None] + outputs)
    rows, columns = lines[0][:, None, :, None], lines[1][None, :, None, :]
    undeformed = torch.stack(torch.broadcast_tensors(rows, columns), 2)
    is_on_kink = (moves + undeformed == -1).flatten(1, 4)
    return torch.where(is_on_kink, offset.detach(), offset)
