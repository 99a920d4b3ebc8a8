"""The three ops in plain PyTorch, for finite points: by `embedding_bag`, and by `grid_sample`.

The bags place a point with our arithmetic. `grid_sample` rounds otherwise, which moves a few points
in a million across a pixel's centre and so changes their slopes.
"""

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, grid_sample


def _line_taps(place: Tensor, size: Tensor | int) -> tuple[Tensor, Tensor]:
    """`[..., 2]`: the pixels on either side along one axis, and their shares."""
    before = place.detach().floor()
    pixels = torch.stack([before, before + 1], -1)
    inside = pixels.clamp(min=0).clamp(max=size - 1)
    fraction = place - before
    return inside.int(), torch.stack([1 - fraction, fraction], -1) * (inside == pixels)


def _taps(x: Tensor, y: Tensor, height: Tensor | int, width: Tensor | int) -> tuple[Tensor, Tensor]:
    """`[..., 4]`: the pixels around each point, and their shares."""
    (columns, across), (lines, down) = _line_taps(x, width), _line_taps(y, height)
    pixels = (lines * width)[..., None] + columns[..., None, :]
    return pixels.flatten(-2), (down[..., None] * across[..., None, :]).flatten(-2)


def _bags(rows: Tensor, index: Tensor, shares: Tensor, size: int) -> Tensor:
    index, shares = index.reshape(-1, size), shares.reshape(-1, size)
    return embedding_bag(index, rows, mode="sum", per_sample_weights=shares)


def _count(size: int, like: Tensor) -> Tensor:
    return torch.arange(size, dtype=torch.int32, device=like.device)


def attention_by_bags(
    value: Tensor, shapes: Tensor, starts: Tensor, locations: Tensor, weights: Tensor
) -> Tensor:
    batch, pixels, heads, depth = value.shape
    firsts = _count(batch, value).view(-1, 1, 1) * (pixels * heads) + _count(heads, value)
    sums = value.new_zeros(())
    for (height, width), start, places, scales in zip(
        shapes.tolist(), starts.tolist(), locations.unbind(3), weights.unbind(3), strict=True
    ):
        x, y = places.unbind(-1)
        taps, shares = _taps(x * width - 0.5, y * height - 0.5, height, width)
        index = (taps + start) * heads + firsts[..., None, None]
        size = 4 * scales.shape[-1]
        sums = sums + _bags(value.view(-1, depth), index, shares * scales[..., None], size)
    return sums.view(batch, -1, heads * depth)


def attention_by_grids(
    value: Tensor, shapes: Tensor, starts: Tensor, locations: Tensor, weights: Tensor
) -> Tensor:
    planes = value.permute(0, 2, 3, 1).flatten(0, 1)
    grids, scales = (t.transpose(1, 2).flatten(0, 1) for t in (2 * locations - 1, weights))
    sums = value.new_zeros(())
    for (height, width), start, grid, scale in zip(
        shapes.tolist(), starts.tolist(), grids.unbind(2), scales.unbind(2), strict=True
    ):
        images = planes[..., start : start + height * width].unflatten(2, (height, width))
        sums = sums + (grid_sample(images, grid, align_corners=False) * scale[:, None]).sum(3)
    return sums.view(len(value), -1, weights.shape[1]).mT.contiguous()


def _is_seen(locations: Tensor) -> Tensor:
    return (locations.amin(-1) > 0) & (locations.amax(-1) < 1)


def aggregation_by_bags(
    features: Tensor, shapes: Tensor, starts: Tensor, locations: Tensor, weights: Tensor
) -> Tensor:
    """A bag for each group of each point that a camera sees."""
    (batch, pixels, channels), (_, anchors, _, _, levels, groups) = features.shape, weights.shape
    seen = sample, anchor, _, camera = _is_seen(locations).nonzero(as_tuple=True)
    sizes = shapes[camera]
    x, y = (locations[seen][:, None] * sizes.flip(2) - 0.5).unbind(2)
    taps, shares = _taps(x, y, sizes[..., :1], sizes[..., 1:])
    taps = taps + (starts[camera] + sample[:, None] * pixels)[..., None]
    index = taps[:, None] * groups + _count(groups, taps).view(-1, 1, 1)
    shares = shares[:, None] * weights[seen].mT[..., None]
    sums = _bags(features.view(-1, channels // groups), index, shares, 4 * levels)
    result = features.new_zeros(batch * anchors, channels)
    result = result.index_add(0, sample * anchors + anchor, sums.view(-1, channels))
    return result.view(batch, anchors, channels)


def aggregation_by_grids(
    features: Tensor, shapes: Tensor, starts: Tensor, locations: Tensor, weights: Tensor
) -> Tensor:
    """Samples every point in every camera. The levels must lie one after another."""
    levels, groups = weights.shape[4:]
    sizes = shapes.flatten(0, 1).tolist()
    grids = (2 * locations - 1).unbind(3)
    scales = (weights * _is_seen(locations)[..., None, None]).flatten(3, 4).permute(3, 0, 4, 1, 2)
    maps = features.mT.split([height * width for height, width in sizes], 2)
    sums = features.new_zeros(())
    for index, (images, size, scale) in enumerate(zip(maps, sizes, scales, strict=True)):
        found = grid_sample(images.unflatten(2, size), grids[index // levels], align_corners=False)
        sums = sums + (found.unflatten(1, (groups, -1)) * scale[:, :, None]).sum(4)
    return sums.flatten(1, 2).mT.contiguous()


def _moved_taps(offset: Tensor) -> tuple[Tensor, Tensor]:
    """x and y `[B, 9, h, w]` of a 3 x 3 kernel with padding 1 and one group of offsets."""
    taps, (height, width) = _count(9, offset).view(9, 1, 1), offset.shape[2:]
    x = offset[:, 1::2] + (taps % 3 - 1 + _count(width, offset))
    return x, offset[:, ::2] + (taps // 3 - 1 + _count(height, offset)[:, None])


def convolution_by_bags(
    input: Tensor, offset: Tensor, weight: Tensor, mask: Tensor | None = None
) -> Tensor:
    batch, channels, height, width = input.shape
    groups = channels // weight.shape[1]
    taps, shares = _taps(*_moved_taps(offset), height, width)
    index = taps + _count(batch, input).view(-1, 1, 1, 1, 1) * (height * width)
    shares = shares if mask is None else shares * mask[..., None]
    rows = input.movedim(1, 3).contiguous().view(-1, channels)
    columns = _bags(rows, index.movedim(1, 3), shares.movedim(1, 3), 4)
    columns = columns.view(batch, -1, 9, groups, channels // groups).movedim(3, 1).flatten(3)
    by_tap = weight.movedim(1, 3).reshape(groups, -1, columns.shape[3])
    return (by_tap @ columns.mT).reshape(batch, -1, height, width)


def convolution_by_grids(
    input: Tensor, offset: Tensor, weight: Tensor, mask: Tensor | None = None
) -> Tensor:
    batch, channels, height, width = input.shape
    groups = channels // weight.shape[1]
    x, y = _moved_taps(offset)
    grid = torch.stack([(x + 0.5) * (2 / width), (y + 0.5) * (2 / height)], -1).flatten(2, 3) - 1
    columns = grid_sample(input, grid, align_corners=False)
    columns = columns if mask is None else columns * mask.flatten(2)[:, None]
    columns = columns.view(batch, groups, -1, height * width)
    return (weight.view(groups, -1, columns.shape[2]) @ columns).view(batch, -1, height, width)
