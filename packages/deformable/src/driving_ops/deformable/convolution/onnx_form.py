"""`deform_conv2d` in standard ONNX operators: one `GridSample` and one matrix product."""

import torch
from torch import Tensor
from torch.nn.functional import grid_sample

from ..bilinear.onnx_form import on_grid
from .layer import Layer


def convolution(layer: Layer, bias: Tensor | None) -> Tensor:
    batch, channels, height, width = layer.input.shape
    _, outputs, lines, columns = layer.result_shape
    maps, groups = batch * layer.offset_groups, layer.weight_groups
    by_tap = (maps, layer.taps, lines * columns, 1)

    ys, xs = layer.undeformed_taps(0).transpose(0, 1), layer.undeformed_taps(1).transpose(0, 1)
    dtype = xs.dtype
    offset = layer.offset.to(dtype).reshape(maps, *layer.weight.shape[2:], 2, lines, columns)
    y = (offset[:, :, :, 0] + ys[:, None, :, None]).reshape(by_tap)
    x = (offset[:, :, :, 1] + xs[:, None]).reshape(by_tap)
    mask = torch.ones_like(x) if layer.mask is None else layer.mask.to(dtype).reshape(by_tap)
    sizes = torch.cat([x.new_ones(1) * size for size in (width, height)])
    grid, mask = on_grid(torch.cat([x, y], 3), sizes, mask)

    images = layer.input.to(dtype).reshape(maps, channels // layer.offset_groups, height, width)
    sampled = grid_sample(images, grid, align_corners=False) * mask.permute(0, 3, 1, 2)
    terms = layer.weight.shape[1] * layer.taps
    weight = layer.weight.to(dtype).reshape(groups, outputs // groups, terms)
    result = weight @ sampled.reshape(batch, groups, terms, lines * columns)
    result = result.reshape(layer.result_shape)
    if bias is not None:
        result = result + bias.to(dtype)[:, None, None]
    return result.to(layer.input.dtype)
