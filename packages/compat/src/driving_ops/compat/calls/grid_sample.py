"""torch's `grid_sample`, but for the maps' gradient, which that adds with float atomics on CUDA."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn import functional

from ..packages import bev_pool
from .checks import require_tensors
from .precision import at_least_float32, float32_under_autocast


def _taps(places: Tensor, size: int, padding_mode: str, align_corners: bool) -> tuple[Tensor, ...]:
    """The two pixels beside each place on one axis, and their shares, both [..., 2]."""
    places = (places + 1) / 2 * (size - 1) if align_corners else ((places + 1) * size - 1) / 2
    low, high = (0, size - 1) if padding_mode == "border" else (-2, size + 1)
    places = places.nan_to_num(low).clamp(low, high)
    before = places.floor()
    past = places - before
    return torch.stack([before, before + 1], -1).long(), torch.stack([1 - past, past], -1)


def _spread(grad: Tensor, grid: Tensor, shape: torch.Size, *rules: Any) -> Tensor:
    """Adds each point's `grad` to the pixels that it read, in maps of this shape."""
    (batch, channels, *sizes), places = shape, grid.flatten(1, -2)
    # Each axis doubles a point's corners. One outside the map is pixel -1.
    pixels = torch.arange(batch, device=grid.device).view(batch, 1, 1)
    weights = torch.ones_like(places[..., :1])
    for size, along in zip(sizes, places.unbind(2)[::-1], strict=True):
        taps, shares = (x[:, :, None] for x in _taps(along, size, *rules))
        is_inside = (pixels[..., None] >= 0) & (taps >= 0) & (taps < size)
        pixels = (pixels[..., None] * size + taps).where(is_inside, -1).flatten(2)
        weights = (weights[..., None] * shares).flatten(2)

    # BEV pooling sums weighted rows in a fixed order, and drops those whose cell is -1.
    corners = torch.arange(pixels.numel(), device=grid.device)
    ranks = corners, corners // 2 ** len(sizes), pixels.flatten()
    rows = grad.flatten(2).transpose(1, 2)[None, None]
    cells = batch, 1, 1, math.prod(sizes), channels
    return bev_pool.bev_pool_v3(weights[None, None], rows, *ranks, cells).view(shape)


class _WithGradientForMaps(torch.autograd.Function):
    """Passes on what was sampled from a detached copy of `maps`."""

    @staticmethod
    def forward(ctx: Any, sampled: Tensor, maps: Tensor, grid: Tensor, rules: Any) -> Tensor:
        ctx.mark_dirty(sampled)  # or else the result would be a view, which nothing may edit
        ctx.save_for_backward(grid)
        ctx.settings = maps.shape, *rules
        return sampled

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None, None]:
        return grad, _spread(grad, *ctx.saved_tensors, *ctx.settings), None, None


def grid_sample(
    input: Tensor, grid: Tensor, mode: str, padding_mode: str, align_corners: bool
) -> Tensor:
    """In modes that DrivingSDK's page does not offer, the maps' gradient is torch's too."""
    require_tensors(input=input, grid=grid)
    axes = input.ndim - 2
    if grid.ndim != input.ndim or (len(grid), grid.shape[-1]) != (len(input), axes):
        rule = f"be [{len(input)}, {axes} sizes, {axes}] for input {list(input.shape)}"
        raise ValueError(f"grid must {rule}, got shape {list(grid.shape)}")
    input, grid = float32_under_autocast(input), at_least_float32(grid)
    dtype, rules = torch.promote_types(input.dtype, grid.dtype), (padding_mode, align_corners)
    maps, grid = input.to(dtype), grid.to(dtype)
    is_ours = maps.requires_grad and mode == "bilinear" and padding_mode in ("zeros", "border")
    sampled = functional.grid_sample(maps.detach() if is_ours else maps, grid, mode, *rules)
    if is_ours:
        sampled = _WithGradientForMaps.apply(sampled, maps, grid.detach(), rules)  # type: ignore[no-untyped-call]
    return sampled.to(input.dtype)
