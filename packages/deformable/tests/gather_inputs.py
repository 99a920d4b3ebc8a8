"""Seeded inputs for the gathers. Only the points need gradients, so no transpose is launched."""

import torch

from driving_ops.deformable import deformable_aggregation, multi_scale_deformable_attn
from driving_ops.deformable.aggregation import reference as aggregation
from driving_ops.deformable.attention import reference as attention

SIZES = (4, 5), (2, 3), (1, 2), (3, 1)
REFERENCES = {
    multi_scale_deformable_attn: attention.multi_scale_deformable_attn,
    deformable_aggregation: aggregation.deformable_aggregation,
}


def packed_levels(sizes):
    shapes = torch.tensor(sizes, dtype=torch.int64).view(-1, 2)
    areas = shapes.prod(1)
    return shapes, areas.cumsum(0) - areas, int(areas.sum())


def _points(locations, weights):
    return (torch.rand(*locations, 2) * 1.4 - 0.2).requires_grad_(), torch.rand(
        weights, requires_grad=True
    )


def attention_inputs(
    batch=1, queries=3, heads=2, depth=32, points=4, sizes=SIZES[:2], dtype=torch.float32
):
    shapes, starts, pixels = packed_levels(sizes)
    shape = batch, queries, heads, len(sizes), points
    value = torch.randn(batch, pixels, heads, depth).to(dtype)
    return value, shapes, starts, *_points(shape, shape)


def aggregation_inputs(
    batch=1, anchors=2, points=2, cameras=2, groups=8, depth=32, sizes=SIZES[:2],
    dtype=torch.float32,
):  # fmt: skip
    shapes, starts, pixels = packed_levels(sizes * cameras)
    views, levels = (batch, anchors, points, cameras), len(sizes)
    features = torch.randn(batch, pixels, groups * depth).to(dtype)
    shapes, starts = shapes.view(cameras, levels, 2), starts.view(cameras, levels)
    return features, shapes, starts, *_points(views, (*views, levels, groups))


def seen_by_one_camera(inputs):
    """Aggregation's inputs with each point in the image of one camera, as around a car."""
    *others, locations, weights = inputs
    cameras = locations.shape[3]
    seeing = torch.randint(cameras, (*locations.shape[:3], 1, 1))
    is_hidden = seeing != torch.arange(cameras)[:, None]
    locations = torch.rand_like(locations) * 0.98 + 0.01 + 2 * is_hidden
    return *others, locations.requires_grad_(), weights
