"""torch's `grid_sample`, whose own backward pass adds with float atomics on CUDA."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from ..packages import bev_pool
from .checks import require_tensors
from .precision import at_least_float32, float32_under_autocast


def _taps(places: Tensor, size: int, padding_mode: str, align_corners: bool) -> tuple[Tensor, ...]:
    """The two pixels beside each place on one axis, and their shares, both [..., 2]."""
    places = (places + 1) / 2 * (size - 1) if align_corners else ((places + 1) * size - 1) / 2
    # A place at or past these limits sends no gradient, and NaN counts as past the lower one.
    low, high = (0, size - 1) if padding_mode == "border" else (-2, size + 1)
    stopped = places.detach().nan_to_num(low).clamp(low, high)
    places = places.where((places > low) & (places < high), stopped)
    before = stopped.floor()
    past = places - before
    return torch.stack([before, before + 1], -1).long(), torch.stack([1 - past, past], -1)


def grid_sample(
    input: Tensor, grid: Tensor, mode: str, padding_mode: str, align_corners: bool
) -> Tensor:
    """Modes that DrivingSDK's page does not offer are left to torch."""
    require_tensors(input=input, grid=grid)
    input, grid = float32_under_autocast(input), at_least_float32(grid)
    if mode != "bilinear" or padding_mode not in ("zeros", "border"):
        maps, grid = (tensor.to(torch.result_type(input, grid)) for tensor in (input, grid))
        return functional.grid_sample(maps, grid, mode, padding_mode, align_corners).to(input.dtype)
    axes = input.ndim - 2
    if grid.ndim != input.ndim or (len(grid), grid.shape[-1]) != (len(input), axes):
        rule = f"be [{len(input)}, {axes} sizes, {axes}] for input {list(input.shape)}"
        raise ValueError(f"grid must {rule}, got shape {list(grid.shape)}")
    (batch, channels, *sizes), count = input.shape, math.prod(grid.shape[1:-1])
    places = grid.flatten(1, -2)

    # Each axis doubles the corners. One outside the map gets row -1.
    rows = torch.arange(batch, device=grid.device).view(batch, 1, 1).expand(batch, count, 1)
    weights = places.new_ones(batch, count, 1)
    for size, along in zip(sizes, places.unbind(2)[::-1], strict=True):
        pixels, shares = (x[:, :, None] for x in _taps(along, size, padding_mode, align_corners))
        is_inside = (rows[..., None] >= 0) & (pixels >= 0) & (pixels < size)
        rows = (rows[..., None] * size + pixels).where(is_inside, -1).flatten(2)
        weights = (weights[..., None] * shares).flatten(2)

    # BEV pooling sums weighted rows in a fixed order, and drops those whose cell is -1.
    corners, rows = torch.arange(rows.numel(), device=grid.device), rows.flatten()
    table = input.flatten(2).mT[None, None]
    ranks = corners, rows, (corners // 2**axes).where(rows >= 0, -1)
    sums = bev_pool.bev_pool_v3(weights[None, None], table, *ranks, (batch, 1, 1, count, channels))
    return sums.view(batch, channels, *grid.shape[1:-1]).to(input.dtype)
