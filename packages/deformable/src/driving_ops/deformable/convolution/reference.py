"""`deform_conv2d` in plain PyTorch, a tap at a time."""

import itertools

import torch
from torch import Tensor

from ..bilinear.reference import sample

_Size = int | tuple[int, int]


def deform_conv2d(
    input: Tensor,
    offset: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: _Size = 1,
    padding: _Size = 0,
    dilation: _Size = 1,
    mask: Tensor | None = None,
) -> Tensor:
    strides, paddings, dilations = (
        (size, size) if isinstance(size, int) else size for size in (stride, padding, dilation)
    )
    (batch, channels, _, _), (_, _, height, width) = input.shape, offset.shape
    kernel = weight.shape[2:]
    offset = offset.unflatten(1, (-1, *kernel, 2))
    groups = offset.shape[1]
    mask = torch.ones_like(offset[:, :, :, :, 0]) if mask is None else mask
    mask = mask.reshape(batch, groups, *kernel, height, width)
    images = input.unflatten(1, (groups, -1)).flatten(0, 1).permute(0, 2, 3, 1)
    lines, columns = (torch.arange(size, device=input.device) for size in (height, width))

    result = input.new_zeros(batch, weight.shape[0], height, width)
    for i, j in itertools.product(*map(range, kernel)):
        y = offset[:, :, i, j, 0] + (lines * strides[0] - paddings[0] + i * dilations[0])[:, None]
        x = offset[:, :, i, j, 1] + (columns * strides[1] - paddings[1] + j * dilations[1])
        sampled = sample(images, *(t.flatten(2).flatten(0, 1) for t in (x, y, mask[:, :, i, j])))
        moved = sampled.mT.reshape(batch, channels, height, width)
        tap = weight[:, :, i, j, None, None]
        result = result + torch.nn.functional.conv2d(moved, tap, groups=channels // tap.shape[1])
    return result if bias is None else result + bias[:, None, None]
