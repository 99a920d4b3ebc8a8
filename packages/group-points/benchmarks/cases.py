"""VoteNet's layers on batches of eight rooms, 3DSSD's sampling and PV-RCNN's stacked clouds."""

from collections.abc import Callable
from functools import partial

import peers
import torch
from torch import Tensor

from driving_ops.group_points import (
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
from driving_ops_testing.bench.case import Case, Workload

# Points, centres, radius and group size.
LEVELS = {1: (20000, 2048, 0.2, 64), 2: (2048, 1024, 0.4, 32)}


def rooms(workload: Workload) -> Tensor:
    """More points are more rooms side by side, so that the density stays a scan's."""
    copies = [workload.scans.rooms() for _ in range(workload.scale)]
    xyz = torch.cat([room + torch.tensor([10.0 * i, 0, 0]) for i, room in enumerate(copies)], 1)
    return xyz / 1000 if workload.skewed else xyz


def sampled(xyz: Tensor, count: int) -> Tensor:
    return gather_points(xyz.mT, furthest_point_sample(xyz, count)).mT.contiguous()


def clouds(level: int, workload: Workload) -> tuple[Tensor, Tensor]:
    points, centres, _, _ = LEVELS[level]
    xyz = rooms(workload) if level == 1 else sampled(rooms(workload), points * workload.scale)
    return xyz, sampled(xyz, centres * workload.scale)


def features(xyz: Tensor, channels: int) -> Tensor:
    return torch.randn(len(xyz), channels, xyz.shape[1], requires_grad=True)


def grouping_case(level: int, channels: int) -> Case:
    def make(workload: Workload) -> tuple[Tensor, Tensor]:
        xyz, centres = clouds(level, workload)
        return features(xyz, channels), ball_query(0, *LEVELS[level][2:], xyz, centres)

    return Case(
        f"group_points VoteNet C={channels}",
        make,
        group_points,
        {"gather": peers.gather},
        lambda: (torch.ones(1, 4, 8), torch.zeros(1, 2, 2, dtype=torch.int32)),
    )


def layer_inputs(workload: Workload) -> tuple[Tensor, Tensor, Tensor]:
    xyz, centres = clouds(2, workload)
    return xyz, centres, features(xyz, 128)


def tiny_clouds() -> tuple[Tensor, Tensor]:
    return torch.rand(1, 16, 3), torch.rand(1, 3, 3)


def picks(xyz: Tensor) -> int:
    return max(xyz.shape[1] * 2048 // 20000, 2)


def propagation_clouds(workload: Workload) -> tuple[Tensor, Tensor]:
    """2,048 targets and the 512 points that pass their features on to them."""
    target, _ = clouds(2, workload)
    return target, sampled(target, 512 * workload.scale)


def interpolation_inputs(workload: Workload) -> tuple[Tensor, Tensor, Tensor]:
    target, source = propagation_clouds(workload)
    distances, indices = three_nn(target, source)
    indices = torch.zeros_like(indices) if workload.skewed else indices
    return features(source, 256), indices, (-distances).softmax(2)


def feature_distances(workload: Workload) -> tuple[Tensor]:
    """More points are more clouds, since a matrix grows as the square of its cloud."""
    rows = torch.randn(2 * workload.scale, 4096, 67) * (not workload.skewed)
    return (torch.cdist(rows, rows),)


def stacked_scans(workload: Workload) -> tuple[Tensor, ...]:
    """Two scans of different sizes, and 2,048 keypoints in each. More points are more scans."""
    scans = [workload.scans.front[:, :3], workload.scans.front[:15000, :3]] * workload.scale
    scans = [scan / 1000 for scan in scans] if workload.skewed else scans
    keypoints = [sampled(scan[None], 2048)[0] for scan in scans]
    counts = [torch.tensor([len(rows) for rows in part]).int() for part in (scans, keypoints)]
    return torch.cat(scans), torch.cat(keypoints), *counts


def stacked_groups(workload: Workload) -> tuple[Tensor, ...]:
    xyz, keypoints, *counts = stacked_scans(workload)
    indices = ball_query(0, 0.8, 16, xyz, keypoints, *counts)
    return torch.randn(len(xyz), 32, requires_grad=True), indices, *counts


def tiny_counts() -> tuple[Tensor, Tensor]:
    return torch.tensor([5, 3]), torch.tensor([1, 1])


def with_outliers(xyz: Tensor) -> Tensor:
    xyz = xyz.clone()
    xyz[:, 1:10, 0] = torch.logspace(3, 27, 9)
    return xyz


def with_corrupt_rows(xyz: Tensor) -> Tensor:
    noise = torch.randint(-(2**31), 2**31, xyz.shape).int().view(torch.float32)
    return torch.where(torch.rand_like(xyz[..., :1]) < 0.01, noise, xyz)


def padded(xyz: Tensor) -> Tensor:
    xyz = xyz.clone()
    xyz[:, xyz.shape[1] // 2 :] = xyz[:, :1]
    return xyz


def to_each(change: Callable[[Tensor], Tensor]) -> Callable[..., tuple[Tensor, ...]]:
    return lambda *inputs: tuple(change(xyz) for xyz in inputs)


AWKWARD = {
    "nine outliers": to_each(with_outliers),
    "1% corrupt rows": to_each(with_corrupt_rows),
    "half padding": to_each(padded),
}

CASES = [
    grouping_case(level=1, channels=4),
    grouping_case(level=2, channels=128),
    Case(
        "furthest_point_sample VoteNet",
        lambda workload: (rooms(workload),),
        lambda xyz: furthest_point_sample(xyz, picks(xyz)),
        {"all points": lambda xyz: peers.sample_all_points(xyz, picks(xyz))},
        lambda: tiny_clouds()[:1],
        {"fpsample": lambda xyz: peers.fpsample_buckets(xyz, picks(xyz))},
        AWKWARD,
    ),
    Case(
        "ball_query VoteNet",
        partial(clouds, 1),
        partial(ball_query, 0.0, 0.2, 64),
        {"all pairs": partial(peers.ball_all_pairs, 0.2, 64)},
        tiny_clouds,
        {"SciPy": partial(peers.scipy_ball, 0.2)},
        AWKWARD | {"balls as large as the cloud": to_each(lambda xyz: xyz / 1000)},
    ),
    Case(
        "knn VoteNet k=16",
        partial(clouds, 1),
        partial(knn, 16),
        {"all pairs": partial(peers.knn_all_pairs, 16)},
        tiny_clouds,
        {"SciPy": partial(peers.scipy_knn, 16)},
        AWKWARD,
    ),
    Case(
        "QueryAndGroup VoteNet C=128",
        layer_inputs,
        QueryAndGroup(0.4, 32),
        {"all pairs": partial(peers.query_and_group, 0.4, 32)},
        lambda: (*tiny_clouds(), torch.ones(1, 4, 16)),
    ),
    Case(
        "three_nn VoteNet",
        propagation_clouds,
        three_nn,
        {"all pairs": peers.three_nn_all_pairs},
        tiny_clouds,
        {"SciPy": lambda target, source: peers.scipy_knn(3, source, target)},
    ),
    Case(
        "three_interpolate VoteNet",
        interpolation_inputs,
        three_interpolate,
        {"gather": peers.interpolate_by_gather, "embedding_bag": peers.interpolate_by_bag},
        lambda: (torch.ones(1, 4, 8), torch.zeros(1, 2, 3, dtype=torch.int32), torch.ones(1, 2, 3)),
    ),
    Case(
        "furthest_point_sample_with_dist 3DSSD",
        feature_distances,
        partial(furthest_point_sample_with_dist, num_points=512),
        {"rows": partial(peers.sample_by_rows, count=512)},
        lambda: (torch.rand(1, 8, 8),),
    ),
    Case(
        "ball_query stacked PV-RCNN",
        stacked_scans,
        partial(ball_query, 0.0, 0.8, 16),
        {"all pairs": partial(peers.stacked_ball_all_pairs, 0.8, 16)},
        lambda: (torch.rand(8, 3), torch.rand(2, 3), *tiny_counts()),
    ),
    Case(
        "grouping_operation stacked PV-RCNN C=32",
        stacked_groups,
        grouping_operation,
        {"index_select": peers.stacked_index_select},
        lambda: (torch.ones(8, 4), torch.zeros(2, 2, dtype=torch.int32), *tiny_counts()),
    ),
]
