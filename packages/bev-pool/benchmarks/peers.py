"""The fastest plain-PyTorch forms that we know, for valid input."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag


def _as_map(rows: Tensor, grid: Sequence[int]) -> Tensor:
    return rows.view(*grid, -1).movedim(-1, 1).contiguous()


def _flat_cells(geom_feat: Tensor, grid: Sequence[int]) -> Tensor:
    h, w, d, b = geom_feat.unbind(1)
    return torch.add(w, torch.add(h, torch.add(d, b, alpha=grid[1]), alpha=grid[2]), alpha=grid[3])


def _bag_starts(sorted_keys: Tensor, bags: int) -> Tensor:
    wanted = torch.arange(bags, dtype=sorted_keys.dtype, device=sorted_keys.device)
    return torch.searchsorted(sorted_keys, wanted, out_int32=True)


def index_add(feat: Tensor, geom_feat: Tensor, grid: Sequence[int]) -> Tensor:
    sums = feat.new_zeros(torch.Size(grid).numel(), feat.shape[1])
    return _as_map(sums.index_add_(0, _flat_cells(geom_feat, grid), feat), grid)


def sorted_bags(feat: Tensor, geom_feat: Tensor, grid: Sequence[int]) -> Tensor:
    cells, order = _flat_cells(geom_feat, grid).int().sort(stable=True)
    starts = _bag_starts(cells, torch.Size(grid).numel())
    return _as_map(embedding_bag(order.int(), feat, starts, mode="sum"), grid)


class _Bags(torch.autograd.Function):
    """`embedding_bag` with a backward pass that is also one, which is far faster than its own."""

    @staticmethod
    def forward(
        ctx: Any, weights: Tensor, rows: Tensor, pixels: Tensor, cells: Tensor, cell_count: int
    ) -> Tensor:
        starts = _bag_starts(cells, cell_count)
        ctx.save_for_backward(weights, rows, pixels, cells, starts)
        return embedding_bag(pixels, rows.detach(), starts, mode="sum", per_sample_weights=weights)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        weights, rows, pixels, cells, starts = ctx.saved_tensors
        grad = grad.contiguous()
        sorted_pixels, order = pixels.sort(stable=True)
        grad_rows = embedding_bag(
            cells.index_select(0, order),
            grad,
            _bag_starts(sorted_pixels, len(rows)),
            mode="sum",
            per_sample_weights=weights.index_select(0, order),
        )
        dots = torch.ops.aten._embedding_bag_per_sample_weights_backward
        return dots(grad, rows, pixels, starts, cells, 0), grad_rows, None, None, None


def weighted_bags(
    depth: Tensor,
    feat: Tensor,
    ranks_bev: Tensor,
    ranks_depth: Tensor,
    ranks_feat: Tensor,
    grid: Sequence[int],
) -> Tensor:
    """For ranks sorted by cell."""
    weights = depth.flatten().index_select(0, ranks_depth)
    inputs = weights, feat.flatten(0, 3), ranks_feat, ranks_bev, torch.Size(grid).numel()
    sums = _Bags.apply(*inputs)  # type: ignore[no-untyped-call]
    return _as_map(sums, grid)


def sort_then_weighted_bags(
    depth: Tensor,
    feat: Tensor,
    ranks_bev: Tensor,
    ranks_depth: Tensor,
    ranks_feat: Tensor,
    grid: Sequence[int],
) -> Tensor:
    cells, order = ranks_bev.sort(stable=True)
    ranks = ranks_depth.index_select(0, order), ranks_feat.index_select(0, order)
    return weighted_bags(depth, feat, cells, *ranks, grid)


def ranks(points: Tensor, size: Sequence[float], bounds: Sequence[float]) -> tuple[Tensor, ...]:
    """BEVDet's five tensors, for one sample."""
    nx, ny, nz = (round((bounds[i + 3] - bounds[i]) / size[i]) for i in range(3))
    position = (points.view(-1, 3).T - points.new_tensor(bounds[:3])[:, None]).contiguous()
    x, y, z = position.div_(points.new_tensor(size)[:, None]).floor_().int()
    kept = ((x | y | z) >= 0) & (x < nx) & (y < ny) & (z < nz)
    ranks_depth = kept.nonzero().view(-1).int()
    cells, order = ((z * ny + y) * nx + x).index_select(0, ranks_depth).sort(stable=True)
    ranks_depth = ranks_depth.index_select(0, order)
    image = points.shape[3] * points.shape[4]
    ranks_feat = ranks_depth // (points.shape[2] * image) * image + ranks_depth % image
    lengths = cells.unique_consecutive(return_counts=True)[1].int()
    return cells, ranks_depth, ranks_feat, lengths.cumsum(0).int() - lengths, lengths


def frustum_points(
    intrinsics: Tensor,
    camera_to_ego: Tensor,
    depths: Tensor,
    image_size: Sequence[int],
    feature_size: Sequence[int],
) -> Tensor:
    """One ray a pixel, scaled by each depth, on whole images so that the inner loop is long."""
    v, u = (
        torch.linspace(0, size - 1, count, device=depths.device)
        for size, count in zip(image_size, feature_size, strict=True)
    )
    pixels = torch.cartesian_prod(v, u, u.new_ones(1))[:, [1, 0, 2]]
    rays = pixels @ (camera_to_ego[..., :3, :3] @ intrinsics.inverse()).mT
    origins = camera_to_ego[:, :, None, :3, 3].expand_as(rays)
    origins, rays = origins.flatten(2)[:, :, None], rays.flatten(2)[:, :, None]
    return torch.addcmul(origins, rays, depths[:, None]).view(
        *intrinsics.shape[:2], -1, *feature_size, 3
    )
