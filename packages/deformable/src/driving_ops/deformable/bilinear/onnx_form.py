"""Bilinear sampling in torch calls that export as `GridSample`, which needs opset 16.

To a reshape from the TorchScript exporter, a size of 0 means "as before on this axis". So in these
forms the batch and the queries, which may be empty, keep their axes through every reshape.
"""

import torch
from torch import Tensor
from torch.nn.functional import grid_sample

from .._runtime import checks
from .._runtime.torch_internals import promise

# In GridSample's coordinates: a whole map's width beyond the edge, where it reads no pixel.
_OUTSIDE = -3.0


def on_grid(places: Tensor, sizes: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """`GridSample`'s grid for `places` `[..., 2]` in pixels, on maps of `sizes`, both as (x, y).

    ONNX leaves open what it reads at a place that is not finite. So points that add nothing are
    moved outside, and their `weights` `[..., G]` come back as zeros.
    """
    is_near = (places >= -1) & (places < sizes) & (sizes > 0)
    counts = is_near[..., :1] & is_near[..., 1:]
    grid = torch.where(counts, (2 * places + 1) / sizes - 1, _OUTSIDE)
    return grid, torch.where(counts, weights, 0.0)


def sum_over_levels(
    planes: Tensor, shapes: Tensor, starts: Tensor, locations: Tensor, weights: Tensor
) -> Tensor:
    """`[N, C, Q]`: the weighted sum of `planes` `[N, C, S]` over each query's points.

    `locations` is `[N, Q, P, L, 2]` from 0 to 1, and `weights` `[N, Q, P, L, G]` for G runs of
    channels. The levels' sizes may be inputs of the graph, but their number is fixed.
    """
    levels = int(starts.shape[0])
    # The reshape fails when the graph is given another number of levels.
    shapes, starts = shapes.long().reshape(levels, 2), starts.long()
    sizes = shapes.flip(1).to(locations.dtype)
    grids, weights = on_grid(locations * sizes - 0.5, sizes, weights)
    # GridSample refuses an empty image, so an empty level gets a pixel, which no point reads.
    has_pixels = shapes[:, :1] * shapes[:, 1:] != 0
    extents = torch.cat([shapes, starts[:, None]], 1)
    extents = torch.where(has_pixels, extents, extents.new_tensor([1, 1, 0]))
    (count, channels, _), (_, queries, points, _, groups) = planes.shape, weights.shape
    weights = weights.permute(3, 0, 4, 1, 2)[:, :, :, None]
    by_group = (count, groups, channels // groups, queries)
    sums = planes.new_zeros(by_group)
    for level in range(levels):
        images = _level_of(planes, extents[level])
        found = grid_sample(images, grids[:, :, :, level], align_corners=False)
        sums = sums + (found[:, :, None].reshape(*by_group, points) * weights[level]).sum(4)
    return sums.reshape(count, channels, 1, queries)[:, :, 0]


def _level_of(planes: Tensor, level: Tensor) -> Tensor:
    height, width, start = checks.integers("spatial_shapes", level, 3)
    if isinstance(start, torch.SymInt):
        for holds in (height > 0, width > 0, start >= 0, start + height * width <= planes.shape[2]):
            promise(holds)
    return planes.narrow(2, start, height * width).reshape(*planes.shape[:2], height, width)
