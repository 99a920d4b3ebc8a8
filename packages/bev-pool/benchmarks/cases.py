"""The view transforms of BEVFusion and BEVDet, for one sample of six cameras."""

from functools import partial
from typing import Any

import peers
import torch
from torch import Tensor

from driving_ops.bev_pool import (
    bev_pool,
    bev_pool_v2,
    bev_pool_v3,
    frustum_points,
    plan_splat,
    splat,
)
from driving_ops_testing.bench.case import Case, Workload

CHANNELS = 80
BEVFUSION = [0.3, 0.3, 20.0], [-54.0, -54.0, -10.0, 54.0, 54.0, 10.0]
BEVDET = [0.8, 0.8, 20.0], [-51.2, -51.2, -10.0, 51.2, 51.2, 10.0]
Grid = tuple[int, int, int, int]  # B, D, H, W


def frustum(workload: Workload, height: int = 16, width: int = 44) -> Tensor:
    """More points are more columns of pixels."""
    points = workload.scans.frustum(height, width * workload.scale).contiguous()
    return torch.full_like(points, 0.1) if workload.skewed else points


def row_inputs(workload: Workload) -> tuple[Tensor, Tensor, Grid]:
    points = frustum(workload, 32, 88).view(-1, 3)
    cells = ((points - torch.tensor(BEVFUSION[1][:3])) / torch.tensor(BEVFUSION[0])).floor().long()
    cells = cells[((cells >= 0) & (cells < torch.tensor([360, 360, 1]))).all(1)]
    feat = torch.randn(len(cells), CHANNELS, requires_grad=True)
    return feat, torch.nn.functional.pad(cells, (0, 1)), (1, 1, 360, 360)


def lifted_inputs(points: Tensor, grid: Grid = (1, 1, 128, 128)) -> tuple[Any, ...]:
    """Depth, features, the three ranks and the grid, then the intervals and the plan."""
    depth = torch.randn(points.shape[:5]).softmax(2).requires_grad_()
    feat = torch.randn(*points.shape[:2], *points.shape[3:5], CHANNELS, requires_grad=True)
    plan = plan_splat(points, [102.4 / grid[3], 102.4 / grid[2], 20], BEVDET[1])
    *ranks, starts, lengths = plan.ranks()
    return depth, feat, *ranks, grid, starts, lengths, plan


def shuffled_inputs(workload: Workload) -> tuple[Any, ...]:
    depth, feat, *ranks, grid = lifted_inputs(frustum(workload))[:6]
    order = torch.randperm(len(ranks[0]))
    return depth, feat, *(rank[order] for rank in ranks), grid


def tiny_points() -> Tensor:
    return torch.rand(1, 1, 2, 1, 2, 3)


def tiny_lifted() -> tuple[Any, ...]:
    return lifted_inputs(tiny_points(), (1, 1, 2, 2))


def v2(depth: Tensor, feat: Tensor, cells: Tensor, *rest: Any) -> Tensor:
    ranks_depth, ranks_feat, grid, starts, lengths, _ = rest
    shape = *grid, CHANNELS
    return bev_pool_v2(depth, feat, ranks_depth, ranks_feat, cells, shape, starts, lengths)


def v3(depth: Tensor, feat: Tensor, cells: Tensor, *rest: Any) -> Tensor:
    ranks_depth, ranks_feat, grid = rest[:3]
    return bev_pool_v3(depth, feat, ranks_depth, ranks_feat, cells, (*grid, CHANNELS))


def lifted_case(name: str, ours: Any) -> Case:
    return Case(
        name,
        lambda workload: lifted_inputs(frustum(workload)),
        ours,
        {"embedding_bag": lambda *inputs: peers.weighted_bags(*inputs[:6])},
        tiny_lifted,
    )


def camera_inputs(workload: Workload) -> tuple[Any, ...]:
    rig = workload.scans.intrinsics[None], workload.scans.camera_to_ego[None]
    return *rig, torch.arange(1, 60, 0.5), (900, 1600), (16, 44 * workload.scale)


CASES = [
    Case(
        "bev_pool BEVFusion",
        row_inputs,
        lambda feat, geom_feat, grid: bev_pool(feat, geom_feat, *grid),
        {"index_add": peers.index_add, "embedding_bag": peers.sorted_bags},
        lambda: (torch.ones(4, 8), torch.zeros(4, 4, dtype=torch.int32), (1, 1, 2, 2)),
    ),
    lifted_case("bev_pool_v2 BEVDet", v2),
    Case(
        "bev_pool_v3 BEVDet shuffled",
        shuffled_inputs,
        v3,
        {"embedding_bag": peers.sort_then_weighted_bags},
        lambda: tiny_lifted()[:6],
    ),
    Case(
        "frustum_points BEVDet",
        camera_inputs,
        frustum_points,
        {"rays": peers.frustum_points},
        lambda: (torch.eye(3)[None, None], torch.eye(4)[None, None], torch.ones(2), (4, 4), (2, 2)),
    ),
    Case(
        "plan_splat BEVDet",
        lambda workload: (frustum(workload),),
        lambda points: plan_splat(points, *BEVDET).ranks(),
        {"sort": partial(peers.ranks, size=BEVDET[0], bounds=BEVDET[1])},
        lambda: (tiny_points(),),
    ),
    lifted_case("splat BEVDet", lambda depth, feat, *rest: splat(depth, feat, rest[-1])),
]
