"""The fastest plain-PyTorch forms found. They take finite boxes whose z is the bottom."""

import torch
import torch.nn.functional as F
from torch import Tensor


def _inside(boxes: Tensor, points: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """For `[..., T, 7]` and `[..., N, 3]`: a `[..., T, N]` mask, and x and y in the box's frame."""
    x, y, z, length, width, height, yaw = boxes[..., None].unbind(-2)
    point_x, point_y, point_z = points.mT.contiguous()[..., None, :, :].unbind(-2)
    yaw = yaw.double() if yaw.is_cpu else yaw  # as each backend takes its sines
    cos, sin = yaw.cos().float(), yaw.sin().float()
    dx, dy = point_x - x, point_y - y
    along = (dx * cos).add_(dy * sin)
    across = dy.mul_(cos).sub_(dx.mul_(sin))
    mask = (point_z - (z + height / 2)).abs_() <= height / 2
    mask &= along.abs() < length / 2
    mask &= across.abs() < width / 2
    return mask, along, across


def points_in_boxes_all(points: Tensor, boxes: Tensor) -> Tensor:
    return _inside(boxes, points)[0].mT.contiguous().int()


def points_in_boxes_part(points: Tensor, boxes: Tensor) -> Tensor:
    held, first = _inside(boxes, points)[0].max(1)
    return first.int().masked_fill_(~held, -1)


def roiaware_pool3d(
    rois: Tensor, pts: Tensor, features: Tensor, out_size: int, max_pts_per_voxel: int, mode: str
) -> Tensor:
    """All pairs tested at once, a stable sort by cell, and `embedding_bag` over the full cells."""
    mask, along, across = _inside(rois, pts)
    roi, point = mask.nonzero(as_tuple=True)
    boxes, row = rois[roi], roi
    depths = (
        along[roi, point] + boxes[:, 3] / 2,
        across[roi, point] + boxes[:, 4] / 2,
        pts[point, 2] - boxes[:, 2],
    )
    # CUDA would multiply by the reciprocal of a Python number.
    cell_sizes = boxes[:, 3:6].T / boxes.new_full((), out_size)
    for depth, size in zip(depths, cell_sizes, strict=True):
        row = row * out_size + (depth / size).long().clamp_(0, out_size - 1)
    row, order = row.sort(stable=True)
    cap = max_pts_per_voxel - 1
    in_time = torch.ones_like(row, dtype=torch.bool)
    in_time[cap:] = row[cap:] != row[:-cap]
    occupied, counts = row[in_time].unique_consecutive(return_counts=True)
    starts, reduction = counts.cumsum(0) - counts, "max" if mode == "max" else "mean"
    pooled = F.embedding_bag(point[order[in_time]], features, starts, mode=reduction)
    grids = features.new_zeros(len(rois) * out_size**3, features.shape[1])
    return grids.index_copy_(0, occupied, pooled).view(len(rois), *[out_size] * 3, -1)


def roipoint_pool3d(
    points: Tensor, features: Tensor, boxes: Tensor, num_sampled_points: int
) -> tuple[Tensor, Tensor]:
    """All pairs tested at once, a search of their running counts, and one `index_select`."""
    batches, count = points.shape[:2]
    so_far = _inside(boxes, points)[0].cumsum(2)
    held, slots = so_far[..., -1:], torch.arange(num_sampled_points, device=points.device)
    picks = torch.searchsorted(so_far, slots % held.clamp(min=1) + 1)
    # An empty box finds the row after its cloud, which is zero.
    rows = F.pad(torch.cat([points, features], 2), (0, 0, 0, 1)).flatten(0, 1)
    picks += torch.arange(batches, device=points.device).view(-1, 1, 1) * (count + 1)
    return rows.index_select(0, picks.flatten()).view(*picks.shape, -1), (held[..., 0] == 0).int()
