"""`ball_query`, defined in plain PyTorch on all pairs."""

import torch
from torch import Tensor

from ..knn.reference import lowest, squared_distances


def _members(
    min_radius: float, max_radius: float, sample_num: int, xyz: Tensor, center_xyz: Tensor
) -> tuple[Tensor, Tensor]:
    """The padded rows of `ball_query`, and whether each ball holds a point."""
    d2 = squared_distances(xyz, center_xyz)
    inner, outer = d2.new_tensor([min_radius, max_radius]).square()
    inside = (d2 == 0) | ((inner <= d2) & (d2 < outer))
    order, found = lowest(torch.where(inside, 0, torch.inf), sample_num)
    return torch.where(found, order, torch.where(found, order, 0)[..., :1]), found[..., 0]


def ball_query(
    min_radius: float, max_radius: float, sample_num: int, xyz: Tensor, center_xyz: Tensor
) -> Tensor:
    return _members(min_radius, max_radius, sample_num, xyz, center_xyz)[0]


def stacked_ball_query(
    min_radius: float,
    max_radius: float,
    sample_num: int,
    xyz: Tensor,
    center_xyz: Tensor,
    xyz_batch_cnt: Tensor,
    center_xyz_batch_cnt: Tensor,
) -> Tensor:
    blocks = [xyz.new_empty((0, sample_num), dtype=torch.int32)]
    clouds = xyz.split(xyz_batch_cnt.tolist()), center_xyz.split(center_xyz_batch_cnt.tolist())
    for points, centres in zip(*clouds, strict=True):
        (rows,), (occupied,) = _members(
            min_radius, max_radius, sample_num, points[None], centres[None]
        )
        rows[~occupied, 0] = -1
        blocks.append(rows)
    return torch.cat(blocks)
