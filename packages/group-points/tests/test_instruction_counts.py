"""No NPU kernel works an element at a time where vector code is possible.

Each limit is (vector instructions, accesses to single elements, waits), a little over what both
compilers give. A gather needs one such access for each row, to read its index.
"""

import pytest
import torch

from driving_ops.group_points import (
    ball_query,
    furthest_point_sample,
    furthest_point_sample_with_dist,
    gather_points,
    group_points,
    grouping_operation,
    knn,
    three_interpolate,
    three_nn,
)


def leaf(*shape):
    return torch.rand(shape, requires_grad=True)


def index(bound, *shape):
    return torch.randint(bound, shape, dtype=torch.int32)


def two_clouds_of(rows):
    return torch.tensor([rows, rows], dtype=torch.int32)


def cloud(points):
    return torch.rand(1, points, 3)


@pytest.mark.parametrize(
    ("call", "make", "forward", "backward"),
    [
        (
            group_points,
            lambda: (leaf(1, 128, 256), index(256, 1, 128, 32)),
            (0.52, 1.3, 0.16),
            (3.3, 6.1, 0.34),
        ),
        (
            group_points,
            lambda: (leaf(1, 4, 1250), index(1250, 1, 128, 64)),
            (0.064, 1.2, 0.024),
            (1.5, 15, 0.12),
        ),
        (
            gather_points,
            lambda: (leaf(1, 3, 10000), index(10000, 1, 1024)),
            (0.16, 1.2, 0.12),
            (20, 58, 1.5),
        ),
        (
            grouping_operation,
            lambda: (leaf(2000, 32), index(1000, 256, 16), two_clouds_of(1000), two_clouds_of(128)),
            (0.98, 1.4, 0.31),
            (2.1, 31, 0.12),
        ),
    ],
    ids=["128 channels", "4 channels", "gather", "stacked"],
)
def test_grouping_for_each_index(instructions, call, make, forward, backward):
    features, indices, *counts = make()
    step = instructions(call, features, indices, *counts)
    step.forward.assert_within(indices.numel(), *forward)
    step.backward.assert_within(indices.numel(), *backward)


def test_three_interpolate_for_each_target(instructions):
    features, indices, weight = leaf(1, 256, 256), index(256, 1, 1024, 3), leaf(1, 1024, 3)
    of_features = instructions(three_interpolate, features, indices, weight.detach())
    of_weight = instructions(three_interpolate, features.detach(), indices, weight)
    of_features.forward.assert_within(1024, 5, 7.3, 0.79)
    of_features.backward.assert_within(1024, 28, 56, 2.2)
    of_weight.backward.assert_within(1024, 7.7, 8.7, 0.65)


def stacked_ball_query(xyz, centres):
    counts = two_clouds_of(xyz.shape[1]), two_clouds_of(centres.shape[1])
    return ball_query(0, 0.1, 16, xyz[0].repeat(2, 1), centres[0].repeat(2, 1), *counts)


@pytest.mark.parametrize(
    ("search", "clouds", "points", "limits"),
    [
        (lambda xyz, centres: ball_query(0, 0.09, 64, xyz, centres), 1, 20000, (39, 9.8, 0.57)),
        (stacked_ball_query, 2, 2048, (44, 12, 0.69)),
        (lambda xyz, centres: knn(16, xyz, centres), 1, 20000, (65, 12, 0.57)),
        (lambda xyz, centres: three_nn(centres, xyz), 1, 512, (110, 20, 1)),
    ],
    ids=["ball_query", "stacked ball_query", "knn", "three_nn"],
)
def test_searches_for_a_thousand_pairs(instructions, search, clouds, points, limits):
    step = instructions(search, cloud(points), cloud(64))
    step.forward.assert_within(clouds * points * 64 // 1000, *limits)


@pytest.mark.parametrize(
    ("sample", "shape", "limits"),
    [
        (furthest_point_sample, (1, 2048, 3), (12, 5.9, 1.3)),
        (furthest_point_sample, (1, 20000, 3), (19, 7, 1.3)),
        (furthest_point_sample, (1, 40000, 3), (8.5, 3.5, 0.64)),
        (furthest_point_sample, (1, 200000, 3), (16, 9.1, 1.3)),
        (furthest_point_sample_with_dist, (1, 512, 512), (36, 20, 6.9)),
        (furthest_point_sample_with_dist, (1, 4096, 4096), (15, 6.3, 1.4)),
    ],
    ids=["resident", "streaming", "sweeping", "stepping", "resident matrix", "streaming matrix"],
)
def test_a_pick_for_a_thousand_points(instructions, sample, shape, limits):
    step = instructions(sample, torch.rand(shape), 16)
    step.forward.assert_within(16 * shape[1] // 1000, *limits)
