"""What mmcv's and DrivingSDK's deformable kernels compute, and inputs for them."""

import itertools

import torch

SHAPES = [[4, 6], [3, 2]]


def sampled(image, y, x):
    """`[N, C]` from `image` `[h, w, C]`. The kernels skip a point at -1 or less, slope and all."""
    height, width, _ = image.shape
    counts = (y > -1) & (y < height) & (x > -1) & (x < width)
    total = 0
    for row, column in itertools.product(range(height), range(width)):
        total = total + (_share(y, row) * _share(x, column) * counts)[:, None] * image[row, column]
    return total


def _share(place, pixel):
    """On a pixel's centre, the slope is the one towards the next pixel."""
    cell = place.detach().floor()
    return (cell == pixel) * (pixel + 1 - place) + (cell == pixel - 1) * (place - pixel + 1)


def _on_level(pixels, shape, start, locations):
    (height, width), (x, y) = map(int, shape), locations.flatten(0, -2).T
    image = pixels[int(start) :][: height * width].unflatten(0, (height, width))
    return sampled(image, y * height - 0.5, x * width - 0.5).unflatten(0, locations.shape[:-1])


def attention(value, shapes, starts, locations, weights):
    batch, queries, heads = weights.shape[:3]
    result = value.new_zeros(batch, queries, heads, value.shape[3])
    for b, h, level in itertools.product(range(batch), range(heads), range(len(shapes))):
        rows = _on_level(value[b, :, h], shapes[level], starts[level], locations[b, :, h, level])
        result[b, :, h] += (rows * weights[b, :, h, level, :, None]).sum(1)
    return result.flatten(2)


def aggregation(features, shapes, starts, locations, weights):
    batch, anchors, _, cameras, levels, groups = weights.shape
    per_channel = weights.repeat_interleave(features.shape[2] // groups, -1)
    is_seen = ((locations > 0) & (locations < 1)).all(-1, keepdim=True)
    result = features.new_zeros(batch, anchors, features.shape[2])
    for b, n, level in itertools.product(range(batch), range(cameras), range(levels)):
        rows = _on_level(features[b], shapes[n, level], starts[n, level], locations[b, :, :, n])
        result[b] += (rows * per_channel[b, :, :, n, level] * is_seen[b, :, :, n]).sum(1)
    return result


def modulated(x, offset, mask, weight, bias, stride, padding, dilation, groups, deform_groups):
    """The sizes are (height, width) pairs."""
    batch, _, height, width = offset.shape
    taps = list(itertools.product(*map(range, weight.shape[2:])))
    rows, columns = torch.cartesian_prod(torch.arange(height), torch.arange(width)).T

    def column(b, group, tap):
        (i, j), channel = taps[tap], group * len(taps) + tap
        dy, dx = offset[b, 2 * channel : 2 * channel + 2].flatten(1)
        y = rows * stride[0] - padding[0] + i * dilation[0] + dy
        across = columns * stride[1] - padding[1] + j * dilation[1] + dx
        image = x[b].chunk(deform_groups)[group].permute(1, 2, 0)
        return sampled(image, y, across) * mask[b, channel].reshape(-1, 1)

    result = x.new_zeros(batch, len(weight), height * width)
    for b, tap in itertools.product(range(batch), range(len(taps))):
        seen = torch.cat([column(b, group, tap) for group in range(deform_groups)], 1)
        result[b] += torch.block_diag(*weight.flatten(2)[..., tap].chunk(groups)) @ seen.T
    return (result if bias is None else result + bias[:, None]).unflatten(2, (height, width))


def plain(x, offset, weight, *settings):
    return modulated(x, offset, torch.ones_like(offset[:, ::2]), weight, None, *settings[:5])


def learnt(*shape):
    return torch.randn(shape).requires_grad_()


def _locations(*shape):
    """Some lie outside the maps."""
    return (torch.rand(*shape, 2) * 1.4 - 0.2).requires_grad_()


def attention_inputs(queries=5, levels=2):
    points = 3, queries, 2, levels, 3
    shapes, starts = torch.tensor(SHAPES), torch.tensor([0, 24])
    return learnt(3, 30, 2, 5), shapes, starts, _locations(*points), learnt(*points)


def aggregation_inputs(anchors=5):
    shapes, starts = torch.tensor([SHAPES, SHAPES[::-1]]), torch.tensor([[0, 24], [30, 36]])
    points = 2, anchors, 4, 2
    return learnt(2, 60, 6), shapes, starts, _locations(*points), learnt(*points, 2, 3)


# Stride, padding, dilation, groups and deformable groups.
SETTINGS = (2, 1), (1, 2), (1, 2), 2, 3


def convolution_inputs(batch=3):
    """The input, offset, mask, weight and bias, for `SETTINGS`."""
    offset, mask = learnt(batch, 36, 2, 6), learnt(batch, 18, 2, 6)
    return learnt(batch, 6, 4, 4), offset, mask, learnt(4, 3, 3, 2), learnt(4)
