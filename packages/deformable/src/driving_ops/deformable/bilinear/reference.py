"""Bilinear sampling in plain PyTorch, a pixel at a time."""

import itertools

import torch
from torch import Tensor


def level_of(maps: Tensor, shape: Tensor, start: Tensor) -> Tensor:
    """One level of `maps` `[B, S, ...]`, as `[B, h, w, ...]`."""
    (height, width), first = shape.tolist(), int(start)
    if min(height, width, first) < 0 or first + height * width > maps.shape[1]:
        raise IndexError(f"a level of {height} x {width} from pixel {first} does not fit")
    if height * width == 0:
        height = width = 0
    return torch.unflatten(maps[:, first : first + height * width], 1, (height, width))


def sample(images: Tensor, x: Tensor, y: Tensor, weights: Tensor) -> Tensor:
    """`[B, N, C]`: `images` `[B, h, w, C]` at the pixel coordinates `[B, N]`, times `weights`."""
    batch, height, width, _ = images.shape
    counts = (x >= -1) & (x < width) & (y >= -1) & (y < height) & (height * width > 0)
    x, y, weights = (torch.where(counts, tensor, 0) for tensor in (x, y, weights))
    # The border holds the zeros outside the map.
    padded = torch.nn.functional.pad(images, (0, 0, 1, 2, 1, 2))
    samples = torch.arange(batch, device=images.device)[:, None]
    total = images.new_zeros(())
    for right, below in itertools.product((0, 1), repeat=2):
        pixels = padded[samples, y.floor().long() + below + 1, x.floor().long() + right + 1]
        share = _share(x, right) * _share(y, below) * weights
        total = total + share[..., None] * torch.where(counts[..., None], pixels, 0)
    return total


def _share(place: Tensor, is_second: int) -> Tensor:
    fraction = place - place.detach().floor()
    return fraction if is_second else 1 - fraction
