"""PointNet++'s ops as OpenPCDet, mmcv and DrivingSDK ship them."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from driving_ops.group_points import (
    QueryAndGroup,
    ball_query,
    furthest_point_sample,
    furthest_point_sample_with_dist,
    group_points,
    grouping_operation,
    knn,
    three_interpolate,
    three_nn,
)
from driving_ops_testing.bench.incumbent import (
    Arguments,
    Incumbent,
    alike,
    mmcv_ops,
    mx_driving,
    openpcdet,
    require,
)
from driving_ops_testing.bench.timing import Call

_pcdet_batched = partial(openpcdet, "pointnet2.pointnet2_batch.pointnet2_utils")
_pcdet_stacked = partial(openpcdet, "pointnet2.pointnet2_stack.pointnet2_utils")


def _spacing(call: Arguments, picks: Tensor) -> Tensor:
    """A pick's mean distance from the earlier ones, which another rule for ties hardly moves."""
    points = call.points_xyz.cpu().take_along_dim(picks.cpu().long()[..., None], 1).double()
    later = torch.ones(picks.shape[1], picks.shape[1], dtype=torch.bool).triu()
    return torch.cdist(points, points).masked_fill_(later, torch.inf).amin(2)[:, 1:].mean(1)


def _as_sets(call: Arguments, neighbours: Tensor) -> Tensor:
    return neighbours.cpu().sort(1).values


def _pcdet_ball(call: Arguments) -> Call:
    require(call.min_radius == 0, "min_radius")
    ball = call.max_radius, call.sample_num
    if call.xyz_batch_cnt is None:
        return partial(_pcdet_batched().ball_query, *ball, call.xyz, call.center_xyz)
    clouds = call.xyz, call.xyz_batch_cnt, call.center_xyz, call.center_xyz_batch_cnt
    return partial(_pcdet_stacked().ball_query, *ball, *clouds)


def _without_marks(call: Arguments, found: Tensor | tuple[Tensor, Tensor]) -> Tensor:
    """OpenPCDet marks the empty balls of stacked clouds in a second result, and not by -1."""
    return (found if isinstance(found, Tensor) else found[0]).clamp(min=0)


def _pcdet_grouping(call: Arguments) -> Call:
    if call.features_batch_cnt is None:
        return partial(_pcdet_batched().grouping_operation, call.features, call.indices)
    stacked = call.features, call.features_batch_cnt, call.indices, call.indices_batch_cnt
    return partial(_pcdet_stacked().grouping_operation, *stacked)


def _pcdet_layer(call: Arguments) -> Call:
    layer = _pcdet_batched().QueryAndGroup(call.self.max_radius, call.self.sample_num)
    return partial(layer, call.points_xyz, call.center_xyz, call.features)


def _mmcv_layer(call: Arguments) -> Call:
    layer = mmcv_ops().QueryAndGroup(call.self.max_radius, call.self.sample_num)
    return partial(layer, call.points_xyz, call.center_xyz, call.features)


_pcdet, _mmcv, _mx = (partial(alike, library) for library in (_pcdet_batched, mmcv_ops, mx_driving))
_UPSAMPLING: list[Callable[..., Any]] = [three_nn, three_interpolate]

INCUMBENTS = [
    Incumbent("OpenPCDet", ["cuda"], group_points, _pcdet("grouping_operation")),
    Incumbent("mmcv", ["cuda"], group_points, _mmcv("grouping_operation")),
    Incumbent("mx_driving", ["npu"], group_points, _mx("group_points")),
    Incumbent(
        "OpenPCDet", ["cuda"], furthest_point_sample, _pcdet("furthest_point_sample"), _spacing
    ),
    Incumbent("mmcv", ["cuda"], furthest_point_sample, _mmcv("furthest_point_sample"), _spacing),
    Incumbent(
        "mx_driving", ["npu"], furthest_point_sample, _mx("furthest_point_sampling"), _spacing
    ),
    Incumbent("OpenPCDet", ["cuda"], ball_query, _pcdet_ball, _without_marks),
    Incumbent("mmcv", ["cuda", "npu"], ball_query, _mmcv("ball_query")),
    Incumbent("mmcv", ["cuda"], knn, _mmcv("knn"), _as_sets),
    Incumbent("mx_driving", ["npu"], knn, _mx("knn"), _as_sets),
    Incumbent("OpenPCDet", ["cuda"], QueryAndGroup.forward, _pcdet_layer),
    Incumbent("mmcv", ["cuda", "npu"], QueryAndGroup.forward, _mmcv_layer),
    Incumbent("OpenPCDet", ["cuda"], grouping_operation, _pcdet_grouping),
    Incumbent("mmcv", ["cuda", "npu"], grouping_operation, _mmcv("grouping_operation")),
    *(
        Incumbent(name, [device], function, namesake(function.__name__))
        for name, device, namesake, functions in (
            ("OpenPCDet", "cuda", _pcdet, _UPSAMPLING),
            ("mmcv", "cuda", _mmcv, [*_UPSAMPLING, furthest_point_sample_with_dist]),
            ("mx_driving", "npu", _mx, [*_UPSAMPLING, furthest_point_sample_with_dist]),
        )
        for function in functions
    ),
]
