"""The public calls, described for the conformance suite."""

from functools import partial

import torch
from scenes import clear_of_borders, clouds_with_boxes, random_boxes, random_points, scene

from driving_ops.roiaware_pool3d import (
    RoIAwarePool3d,
    RoIPointPool3d,
    points_in_boxes_all,
    points_in_boxes_part,
    roiaware_pool3d,
)
from driving_ops.roiaware_pool3d.points_in_boxes import reference as membership
from driving_ops.roiaware_pool3d.roiaware_pool3d import reference as pool
from driving_ops.roiaware_pool3d.roipoint_pool3d import reference as point_pool
from driving_ops_testing.sample import Sample

OUT_SIZE = (3, 2, 2)


def pooling_inputs(size):
    return scene(min(size + 1, 9), 13 + 8 * size, 5, OUT_SIZE)


def membership_inputs(size):
    boxes = [random_boxes(min(size + 3, 40)) for _ in range(2)]
    points = [clear_of_borders(entry, random_points(13 + 8 * size)) for entry in boxes]
    return torch.stack(points), torch.stack(boxes)


def point_pooling_inputs(size):
    return clouds_with_boxes(2, 13 + 8 * size, min(size + 2, 40), 5)


SAMPLES = [
    Sample(
        "roiaware_pool3d",
        partial(roiaware_pool3d, out_size=OUT_SIZE, max_pts_per_voxel=128, mode="max"),
        partial(pool.roiaware_pool3d, out_size=OUT_SIZE, max_pts_per_voxel=128, mode="max"),
        pooling_inputs,
        derivatives=1,
    ),
    Sample(
        "RoIAwarePool3d",
        RoIAwarePool3d(OUT_SIZE, 3, "avg", z_origin="center"),
        partial(
            pool.roiaware_pool3d,
            out_size=OUT_SIZE,
            max_pts_per_voxel=3,
            mode="avg",
            z_origin="center",
        ),
        pooling_inputs,
        derivatives=1,
    ),
    Sample(
        "RoIPointPool3d over roipoint_pool3d",
        RoIPointPool3d(6, z_origin="center"),
        partial(point_pool.roipoint_pool3d, num_sampled_points=6, z_origin="center"),
        point_pooling_inputs,
        derivatives=1,
    ),
    Sample(
        "points_in_boxes_part",
        points_in_boxes_part,
        membership.points_in_boxes_part,
        membership_inputs,
        derivatives=0,
    ),
    Sample(
        "points_in_boxes_all",
        partial(points_in_boxes_all, z_origin="center"),
        partial(membership.points_in_boxes_all, z_origin="center"),
        membership_inputs,
        derivatives=0,
    ),
]
