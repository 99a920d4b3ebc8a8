"""The four stages. Each prints its shapes and times, and returns what the picture shows."""

from collections.abc import Callable
from time import perf_counter

import torch
from torch import Tensor

from driving_ops.bev_pool import bev_pool_v2, frustum_points, plan_splat
from driving_ops.group_points import ball_query, furthest_point_sample, group_points
from driving_ops.roiaware_pool3d import roiaware_pool3d
from driving_ops.voxelize import hard_voxelize
from driving_ops_testing.simulation import IMAGE_SIZE

from .scene import NEAR, Views

REACH = 40.0  # metres from the sensor to the edge of the maps
PILLAR = 0.25
BEV_CELL = 0.5
ROI_GRID = (12, 6, 6)
RADIUS = 1.2


def _train_step(name: str, call: Callable[..., Tensor], *inputs: Tensor) -> Tensor:
    leaves = [tensor.clone().requires_grad_() for tensor in inputs]
    for _ in range(3):  # the last run is the one reported
        start = perf_counter()
        result = call(*leaves)
        forward = perf_counter() - start
        upstream = torch.ones_like(result)
        start = perf_counter()
        torch.autograd.grad(result, leaves, upstream)
        backward = perf_counter() - start
    shapes = f"{', '.join(str(list(tensor.shape)) for tensor in inputs)} -> {list(result.shape)}"
    print(f"{name:16} forward {forward * 1e3:5.2f} ms  backward {backward * 1e3:5.2f} ms  {shapes}")
    return result.detach()


def pillars(points: Tensor) -> tuple[Tensor, Tensor]:
    """Each pillar's cell [M, 3] and highest kept point [M]."""
    grid = ([PILLAR, PILLAR, 8.0], [-REACH, -REACH, -3, REACH, REACH, 5], 32, 40000)
    voxels = _train_step("hard_voxelize", lambda cloud: hard_voxelize(cloud, *grid).voxels, points)
    _, _, cells, counts = hard_voxelize(points, *grid)
    padding = torch.arange(voxels.shape[1]) >= counts[:, None]
    return cells, voxels[..., 2].masked_fill(padding, -torch.inf).amax(1)


def camera_map(views: Views) -> Tensor:
    """[Y, X, 4]: the weighted sum of the colours that land in each cell, and the weights' sum."""
    bins = torch.arange(1, REACH * 1.42, BEV_CELL)
    rig = views.intrinsics[None], views.camera_to_lidar[None]
    frustum = frustum_points(*rig, bins, IMAGE_SIZE, views.depths.shape[1:])
    plan = plan_splat(frustum, [BEV_CELL, BEV_CELL, 20], [-REACH, -REACH, -10, REACH, REACH, 10])
    ranks_bev, ranks_depth, ranks_feat, *intervals = plan.ranks()
    # As from a depth network, farther estimates are less sure.
    spread = 0.25 + views.depths[:, None].clamp(max=100) / 60
    error = (bins.view(-1, 1, 1) - views.depths[:, None]) / spread
    likelihood = torch.where(error.abs() < 4, (-error.square()).exp(), 0)
    features = torch.nn.functional.pad(views.colours, (0, 1), value=1)
    side = round(2 * REACH / BEV_CELL)

    def pool(depth: Tensor, feat: Tensor) -> Tensor:
        shape = (1, 1, side, side, 4)
        return bev_pool_v2(depth, feat, ranks_depth, ranks_feat, ranks_bev, shape, *intervals)

    return _train_step("bev_pool_v2", pool, likelihood[None], features[None])[0, :, 0].movedim(0, 2)


def box_cells(points: Tensor, boxes: Tensor) -> Tensor:
    """[T, *ROI_GRID, 2]: each cell's greatest height, and 1 where it holds a point."""
    features = torch.stack([points[:, 2], torch.ones(len(points))], 1)

    def pool(values: Tensor) -> Tensor:
        return roiaware_pool3d(boxes, points[:, :3], values, ROI_GRID, 128, "max")

    return _train_step("roiaware_pool3d", pool, features)


def neighbourhoods(points: Tensor) -> tuple[Tensor, Tensor]:
    """Centres [M, 3] spread over the scan, and each one's neighbours [3, M, 128]."""
    near = points[points[:, :2].abs().amax(1) < NEAR, :3]
    xyz = near[torch.randperm(len(near), generator=torch.Generator().manual_seed(0))][None]
    centres = xyz[:, furthest_point_sample(xyz, 96)[0]]
    indices = ball_query(0.0, RADIUS, 128, xyz, centres)
    grouped = _train_step("group_points", lambda features: group_points(features, indices), xyz.mT)
    return centres[0], grouped[0]
