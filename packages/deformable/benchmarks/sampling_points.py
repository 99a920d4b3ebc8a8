"""Where the models sample. No checkpoint is used: offsets are the initial ones, plus noise."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import interpolate, pad

from driving_ops_testing.bench.case import Workload
from driving_ops_testing.scans import Scans

Sizes = Sequence[tuple[int, int]]
Inputs = tuple[Any, ...]

_HEADS, _CHANNELS = 8, 256
_ONE_SPOT = 0.47


def pyramid(height: int, width: int, levels: int) -> Sizes:
    return [(-(-height // 2**level), -(-width // 2**level)) for level in range(levels)]


def _maps(batch: int, sizes: Sizes) -> tuple[Tensor, Tensor, Tensor]:
    """Features `[B, S, C]`, and their levels' shapes and starts."""
    shapes = torch.tensor(sizes)
    ends = pad(shapes.prod(1).cumsum(0), (1, 0))
    return torch.randn(batch, int(ends[-1]), _CHANNELS), shapes, ends[:-1]


def cell_centres(side: int) -> Tensor:
    """`[side * side, 2]` of (x, y) from 0 to 1, line by line."""
    steps = (torch.arange(side) + 0.5) / side
    return torch.stack(torch.meshgrid(steps, steps, indexing="xy"), -1).flatten(0, 1)


def _in_images(scans: Scans, points: Tensor, window: tuple[float, float]) -> Tensor:
    """`[6, ..., 2]` for lidar `points`: 0 to 1 across the width, and across these lines of 900."""
    projections = scans.intrinsics @ scans.camera_to_lidar.inverse()[:, :3]
    rays = torch.einsum("nij,...j->n...i", projections, pad(points, (0, 1), value=1))
    top, bottom = window
    places = (rays[..., :2] / rays[..., 2:] - torch.tensor([0, top])) / torch.tensor(
        [1600, bottom - top]
    )
    return places.masked_fill(rays[..., 2:] < 0.1, -10)


def attention(anchors: Tensor, sizes: Sizes, work: Workload, noise: float = 1.5) -> Inputs:
    """For `anchors` `[B, Q, P, 2]`. Each head looks its own way, a pixel further with each point.

    Queries whose anchors are all zero are padding, and share one set of offsets.
    """
    anchors = anchors.repeat(1, work.scale, 1, 1)
    batch, queries, points, _ = anchors.shape
    value, shapes, starts = _maps(batch, sizes)
    turns = torch.polar(torch.ones(_HEADS), torch.arange(_HEADS) * math.tau / _HEADS)
    steps = torch.view_as_real(turns).round()[:, None, None] * torch.arange(1, points + 1)[:, None]
    locations = torch.randn(batch, queries, _HEADS, len(sizes), points, 2).mul_(noise).add_(steps)
    locations[~anchors.flatten(2).any(2)] = locations[0, 0].clone()
    locations.div_(shapes.flip(1)[:, None]).add_(anchors[:, :, None, None])
    if work.skewed:
        locations.fill_(_ONE_SPOT)
    weights = torch.randn(locations.shape[:-1]).flatten(3).softmax(3).unflatten(3, (-1, points))
    value = value.unflatten(2, (_HEADS, -1))
    return _for_training(value, shapes, starts, locations, weights)


def cross_attention(side: int, sizes: Sizes, padded_height: int, work: Workload) -> Inputs:
    """BEVFormer's: a camera's queries are the pillars that it sees, padded to the longest list."""
    ground = (cell_centres(side) * 102.4 - 51.2).repeat_interleave(4, 0)
    heights = torch.linspace(-4.5, 2.5, 4).repeat(side * side)
    pillars = torch.column_stack([ground, heights]).view(-1, 4, 3)
    views = _in_images(work.scans, pillars, (0, padded_height))
    is_seen = _is_in_image(views).any(2)
    anchors = torch.zeros(len(views), int(is_seen.sum(1).max()), 4, 2)
    for own, view, seen in zip(anchors, views, is_seen, strict=True):
        own[: int(seen.sum())] = view[seen]
    return attention(anchors.repeat(1, 1, 2, 1), sizes, work)


def _is_in_image(places: Tensor) -> Tensor:
    return (places - 0.5).abs().amax(-1) < 0.5


def aggregation(anchors: int, sizes: Sizes, work: Workload) -> Inputs:
    """SparseDrive's: 13 points in each car-sized box, seen in images cropped to 256 x 704."""
    count = anchors * work.scale
    places = torch.polar(55 * torch.rand(count) ** 0.75, math.tau * torch.rand(count))
    centres = pad(torch.view_as_real(places), (0, 1), value=-1)
    points = centres[:, None] + (torch.rand(count, 13, 3) - 0.5) * torch.tensor([4.6, 1.9, 1.7])
    locations = _in_images(work.scans, points, (318, 900)).permute(1, 2, 0, 3)[None].contiguous()
    if work.skewed:
        locations[_is_in_image(locations)] = _ONE_SPOT
    features, shapes, starts = _maps(1, [*sizes] * 6)
    weights = torch.randn(count, 13 * 6 * len(sizes), _HEADS).softmax(1)
    weights = weights.view(1, count, 13, 6, len(sizes), _HEADS)
    return _for_training(features, shapes.view(6, -1, 2), starts.view(6, -1), locations, weights)


def convolution(shape: Sequence[int], groups: int, masked: bool, work: Workload) -> Inputs:
    """Input, offset, weight and perhaps mask of a 3 x 3 layer. Offsets drift over the map."""
    batch, channels, height, width = shape[0] * work.scale, *shape[1:]
    drift = interpolate(2 * torch.randn(batch, 18, 14, 24), (height, width), mode="bilinear")
    offset = torch.normal(drift, 0.3)
    if work.skewed:
        outputs = torch.cartesian_prod(torch.arange(height), torch.arange(width))
        taps = torch.cartesian_prod(torch.arange(-1, 2), torch.arange(-1, 2))
        to_spot = _ONE_SPOT * min(height, width) - (outputs[:, None] + taps)
        offset[:] = to_spot.view(height, width, 18).permute(2, 0, 1)
    weight = torch.randn(channels, channels // groups, 3, 3) / math.sqrt(9 * channels / groups)
    masks = [torch.rand(batch, 9, height, width)] if masked else []
    return _for_training(torch.randn(batch, channels, height, width).relu(), offset, weight, *masks)


def _for_training(*tensors: Tensor) -> Inputs:
    return tuple(tensor.requires_grad_(tensor.is_floating_point()) for tensor in tensors)
