"""Every public call, for the conformance suite."""

import torch
from scenes import GRID, any_cells, any_intervals, any_ranks, cloud, lifted

from driving_ops.bev_pool import (
    bev_pool,
    bev_pool_v2,
    bev_pool_v3,
    frustum_points,
    plan_splat,
    splat,
)
from driving_ops.bev_pool.bev_pool import reference as rows
from driving_ops.bev_pool.bev_pool_v2 import reference as ranked
from driving_ops.bev_pool.frustum_points import reference as frustum
from driving_ops.bev_pool.plan_splat import reference as plan
from driving_ops.bev_pool.splat import reference as planned
from driving_ops_testing.sample import Sample

SHAPE = 2, 2, 3, 7, 11


def _frustum(size):
    return 2, 2, 3, 2, 1 + size


def _rows(size):
    return torch.randn(40 * size, 11, requires_grad=True), any_cells(40 * size, *SHAPE[:4])


def _ranks(size):
    depth, feat = lifted(_frustum(size), SHAPE[4])
    return depth, feat, *any_ranks(depth, feat, 40 * size, 84)


def _intervals(size):
    return *_ranks(size), *any_intervals(40 * size, 13 * size)


def _cameras(size):
    intrinsics = torch.tensor([[9.0, 0, 4], [0, 8, 3], [0, 0, 1]]) + torch.rand(2, 3, 3, 3) / 50
    post_rots = torch.eye(3) + torch.rand(2, 3, 3, 3) / 50
    depths = torch.linspace(1, 4, 4 + size)
    inputs = intrinsics, torch.randn(2, 3, 4, 4), depths, post_rots, torch.rand(2, 3, 3)
    return tuple(tensor.requires_grad_() for tensor in inputs)


def _cameras_are_sound(*inputs):
    bounded = all((tensor.abs() < 1e3).all() for tensor in inputs)
    return bounded and all((torch.linalg.cond(inputs[i].double()) < 30).all() for i in (0, 3))


def _pooling(pool):
    return lambda feat, geom_feat: pool(feat, geom_feat, *SHAPE[:4])


def _with_shape(pool):
    return lambda *inputs: pool(*inputs[:5], SHAPE, *inputs[5:])


def _with_sizes(lift):
    """Half cameras give float32 points, but the suite expects results in the inputs' dtype."""

    def call(*inputs):
        points = lift(*inputs[:3], (6, 9), (2, 3), *inputs[3:])
        return points.to(inputs[0].dtype) if inputs[0].itemsize == 2 else points

    return call


SAMPLES = [
    Sample(
        "bev_pool", _pooling(bev_pool), _pooling(rows.bev_pool), _rows, derivatives=1, onnx=True
    ),
    Sample(
        "bev_pool_v2",
        _with_shape(bev_pool_v2),
        _with_shape(ranked.bev_pool_v2),
        _intervals,
        derivatives=1,
        onnx=True,
    ),
    Sample(
        "bev_pool_v3",
        _with_shape(bev_pool_v3),
        _with_shape(ranked.bev_pool_v3),
        _ranks,
        derivatives=1,
        onnx=True,
    ),
    Sample(
        "frustum_points",
        _with_sizes(frustum_points),
        _with_sizes(frustum.frustum_points),
        _cameras,
        derivatives=2,
        well_posed=_cameras_are_sound,
    ),
    Sample(
        "plan_splat",
        lambda points: plan_splat(points, *GRID).ranks(),
        lambda points: plan.plan_ranks(points, *GRID),
        lambda size: (cloud(*_frustum(size)),),
        derivatives=0,
        fixed_shape=False,
    ),
    Sample(
        "splat",
        splat,
        planned.splat,
        lambda size: (*lifted(_frustum(size), 11), plan_splat(cloud(*_frustum(size)), *GRID)),
        derivatives=1,
        onnx=True,
    ),
]
WITHOUT_SAMPLE = {"SplatPlan": "is an input of splat"}
