"""RoI-aware pooling in plain PyTorch, one cell at a time."""

from collections import defaultdict

import torch
from torch import Tensor

from .._runtime.reduction import reference_reduce
from ..box_reference import place


def roiaware_pool3d(
    rois: Tensor,
    pts: Tensor,
    pts_feature: Tensor,
    out_size: tuple[int, int, int],
    max_pts_per_voxel: int,
    mode: str,
    z_origin: str = "bottom",
) -> Tensor:
    inside, depth = place(rois, pts, z_origin)
    roi, point = inside.nonzero().unbind(1)
    grid = torch.tensor(out_size, dtype=depth.dtype)
    position = depth[roi, point] / (rois.detach().to(depth.dtype)[roi, 3:6] / grid)
    cell = position.nan_to_num(0).clamp(grid.new_zeros(3), grid - 1).long()

    members = defaultdict(list)
    for box, xyz, index in zip(roi.tolist(), cell.tolist(), point.tolist(), strict=True):
        members[(box, *xyz)].append(index)

    kept = [indices[: max_pts_per_voxel - 1] for indices in members.values()]
    pooled = reference_reduce(pts_feature, kept, "max" if mode == "max" else "mean")
    occupied = torch.tensor(list(members), dtype=torch.long).view(-1, 4)
    result = pts_feature.new_zeros(len(rois), *out_size, pts_feature.shape[1])
    return result.index_put(occupied.unbind(1), pooled)
