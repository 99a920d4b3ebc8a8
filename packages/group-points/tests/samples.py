from functools import partial

import torch

from driving_ops.group_points import (
    GroupAll,
    QueryAndGroup,
    ball_query,
    furthest_point_sample,
    gather_points,
    group_points,
    knn,
)
from driving_ops.group_points.ball_query.reference import ball_query as reference_ball_query
from driving_ops.group_points.furthest_point_sample import reference as sampling
from driving_ops.group_points.group_points import reference as grouping
from driving_ops.group_points.knn.reference import knn as reference_knn
from driving_ops.group_points.query_and_group import reference as layers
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


SAMPLES = [
    Sample("group_points", group_points, grouping.group_points, indexed(5), onnx=True),
    Sample("gather_points", gather_points, grouping.group_points, indexed(), onnx=True),
    Sample(
        "furthest_point_sample",
        partial(furthest_point_sample, num_points=7),
        partial(sampling.furthest_point_sample, num_points=7),
        lambda size: clouds(size)[:1],
    ),
    Sample(
        "ball_query",
        partial(ball_query, 0.1, 0.45, 5),
        partial(reference_ball_query, 0.1, 0.45, 5),
        clouds,
    ),
    Sample("knn", partial(knn, 4), partial(reference_knn, 4), clouds),
    Sample(
        "QueryAndGroup",
        QueryAndGroup(0.45, 5, normalize_xyz=True),
        partial(layers.query_and_group, max_radius=0.45, sample_num=5, normalize_xyz=True),
        layer_inputs,
    ),
    Sample(
        "GroupAll",
        lambda xyz, features: GroupAll()(xyz, None, features),
        layers.group_all,
        lambda size: layer_inputs(size)[::2],
        onnx=True,
    ),
]
WITHOUT_SAMPLE = dict.fromkeys(["grouping_operation", "npu_group_points"], "is group_points")
