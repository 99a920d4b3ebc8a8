"""Bilinear sampling in torch calls that export as `GridSample`, which needs opset 16."""

import torch
from torch import Tensor

from .._runtime import checks
from .._runtime.torch_internals import promise

# In GridSample's coordinates: a whole map's width beyond the edge, where it reads no pixel.
_OUTSIDE = -3.0


def level_of(planes: Tensor, shape: Tensor, start: Tensor) -> Tensor:
    """One level of `planes` `[N, C, S]`, as `[N, C, h, w]`. Its size may be a graph input."""
    height, width = checks.integers("spatial_shapes", shape, 2)
    for size in (height, width):
        if isinstance(size, torch.SymInt):
            promise(size >= 0)
    lines, columns = (torch.arange(size, device=planes.device) for size in (height, width))
    # Unlike a slice and a reshape, this is right for an empty level, and fails past the last pixel.
    return planes[:, :, lines[:, None] * width + columns + start.long()]


def sample(images: Tensor, x: Tensor, y: Tensor, weights: Tensor) -> Tensor:
    """`[N, G, C / G, U, V]`: `images` `[N, C, h, w]` at the pixel coordinates `[N, U, V]`.

    `weights` is `[N, G, U, V]`, for G runs of channels.
    """
    across, reaches_a_column = _on_grid(x, images.shape[3])
    down, reaches_a_line = _on_grid(y, images.shape[2])
    counts = reaches_a_column & reaches_a_line
    # ONNX leaves open what GridSample reads at a place that is not finite.
    grid = torch.where(counts[..., None], torch.stack([across, down], 3), _OUTSIDE)
    found = torch.nn.functional.grid_sample(images, grid, align_corners=False)
    count, groups, *points = weights.shape
    found = found.reshape(count, groups, images.shape[1] // groups, *points)
    return found * torch.where(counts[:, None], weights, 0.0)[:, :, None]


def sample_level(images: Tensor, locations: Tensor, weights: Tensor) -> Tensor:
    """`[N, G, C / G, U]`: `sample`, summed over V, at `locations` `[N, U, V, 2]` from 0 to 1."""
    x, y = locations[..., 0] * images.shape[3] - 0.5, locations[..., 1] * images.shape[2] - 0.5
    return sample(images, x, y, weights).sum(4)


def _on_grid(place: Tensor, size: int) -> tuple[Tensor, Tensor]:
    on_grid = (2 * place + 1) / size - 1  # 0 / 0 on an empty level
    return on_grid, (place >= -1) & (place < size) & ~on_grid.isnan()
