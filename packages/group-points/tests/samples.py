from functools import partial

import torch

from driving_ops.group_points import (
    GroupAll,
    QueryAndGroup,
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
from driving_ops.group_points.ball_query import reference as balls
from driving_ops.group_points.furthest_point_sample import reference as sampling
from driving_ops.group_points.group_points import reference as grouping
from driving_ops.group_points.knn import reference as nearest
from driving_ops.group_points.query_and_group import reference as layers
from driving_ops.group_points.three_interpolate import reference as interpolation
from driving_ops_testing.sample import Sample


def features(size):
    return torch.randn(2, 6, 10 + 7 * size, requires_grad=True)


def indexed(*group):
    def make(size):
        return features(size), torch.randint(10 + 7 * size, (2, 3 + 4 * size, *group)).int()

    return make


def clouds(size):
    return torch.rand(2, 10 + 7 * size, 3), torch.rand(2, 6 + size, 3)


def layer_inputs(size):
    return *(xyz.requires_grad_() for xyz in clouds(size)), features(size)


def distance_matrices(size):
    points = 10 + 7 * min(size, 100)
    return (torch.rand(2, points, points) * (1 - torch.eye(points)),)


def interpolation_inputs(size):
    values, indices = indexed(3)(size)
    return values, indices, torch.rand(indices.shape, requires_grad=True)


def stacked_counts(size):
    """The points and the centres of four clouds, one without points and one without centres."""
    return torch.tensor([9 + 5 * size, 0, 4, 7 * size]).int(), torch.tensor(
        [3, 2, 0, 2 * size]
    ).int()


def stacked_clouds(size):
    points, centres = stacked_counts(size)
    return torch.rand(points.sum(), 3), torch.rand(centres.sum(), 3), points, centres


def stacked_groups(size):
    points, groups = stacked_counts(size)
    indices = torch.randint(-1, 9 + 5 * size, (groups.sum(), 5)).int()
    return torch.randn(points.sum(), 6, requires_grad=True), indices, points, groups


def counts_add_up(points, centres, point_counts, centre_counts):
    """An accelerator does not raise if they do not, and its result is then unspecified."""
    return all(
        min(counts.tolist(), default=0) >= 0 and sum(counts.tolist()) == len(rows)
        for rows, counts in ((points, point_counts), (centres, centre_counts))
    )


SAMPLES = [
    Sample(
        "group_points", group_points, grouping.group_points, indexed(5), derivatives=2, onnx=True
    ),
    Sample(
        "gather_points", gather_points, grouping.group_points, indexed(), derivatives=2, onnx=True
    ),
    Sample(
        "furthest_point_sample",
        partial(furthest_point_sample, num_points=7),
        partial(sampling.furthest_point_sample, num_points=7),
        lambda size: clouds(size)[:1],
        derivatives=0,
    ),
    Sample(
        "ball_query",
        partial(ball_query, 0.1, 0.45, 5),
        partial(balls.ball_query, 0.1, 0.45, 5),
        clouds,
        derivatives=0,
    ),
    Sample("knn", partial(knn, 4), partial(nearest.knn, 4), clouds, derivatives=0),
    Sample("three_nn", three_nn, nearest.three_nn, clouds, derivatives=0),
    Sample(
        "three_interpolate",
        three_interpolate,
        interpolation.three_interpolate,
        interpolation_inputs,
        derivatives=2,
        onnx=True,
    ),
    Sample(
        "furthest_point_sample_with_dist",
        partial(furthest_point_sample_with_dist, num_points=7),
        partial(sampling.furthest_point_sample_with_dist, num_points=7),
        distance_matrices,
        derivatives=0,
    ),
    Sample(
        "ball_query-stacked",
        partial(ball_query, 0.1, 0.45, 5),
        partial(balls.stacked_ball_query, 0.1, 0.45, 5),
        stacked_clouds,
        derivatives=0,
        well_posed=counts_add_up,
    ),
    Sample(
        "grouping_operation",
        grouping_operation,
        grouping.stacked_group_points,
        stacked_groups,
        derivatives=2,
        well_posed=counts_add_up,
    ),
    Sample(
        "QueryAndGroup",
        QueryAndGroup(0.45, 5, normalize_xyz=True),
        partial(layers.query_and_group, max_radius=0.45, sample_num=5, normalize_xyz=True),
        layer_inputs,
        derivatives=2,
    ),
    Sample(
        "GroupAll",
        lambda xyz, features: GroupAll()(xyz, None, features),
        layers.group_all,
        lambda size: layer_inputs(size)[::2],
        derivatives=2,
        onnx=True,
    ),
]
WITHOUT_SAMPLE = {"npu_group_points": "is group_points"}
