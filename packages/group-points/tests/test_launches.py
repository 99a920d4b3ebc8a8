import pytest
import torch
from clouds import lattice, non_finite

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
from driving_ops.group_points._runtime.accelerator.device import device_limits
from driving_ops.group_points.ball_query.reference import stacked_ball_query
from driving_ops.group_points.furthest_point_sample import reference
from driving_ops.group_points.group_points.reference import stacked_group_points
from driving_ops.group_points.group_points.tiling import tile_grouping
from driving_ops_testing.compare import assert_identical
from driving_ops_testing.tiling import assert_launched

pytestmark = pytest.mark.accelerator_only


def train_a_layer(batches, radius):
    xyz = torch.rand(batches, 12, 3, requires_grad=True)
    features = torch.rand(batches, 2, 12, requires_grad=True)
    centres = gather_points(xyz.mT, furthest_point_sample(xyz, 3)).mT
    layer = QueryAndGroup(radius, 4, normalize_xyz=radius is not None, uniform_sample=True)
    layer(xyz, centres, features).sum().backward()


@pytest.mark.parametrize("radius", [0.5, None])
def test_a_training_step_never_waits_for_the_device(device_log, radius):
    train_a_layer(2, radius)
    assert device_log.launches
    assert device_log.synchronisations == []


@pytest.mark.parametrize("radius", [0.5, None])
def test_empty_input_launches_nothing(device_log, radius):
    train_a_layer(0, radius)
    assert device_log.launches == []


def test_grouping_launches_its_plan(device_log):
    features = torch.ones(2, 130, 5)
    gather_points(features, torch.zeros(2, 70, dtype=torch.int32))
    plan = tile_grouping(2, 130, 70, features.dtype, device_limits(features.device)).tile
    assert_launched(
        device_log.launches[-1], plan.split, SLOTS=plan.tile_rows, CHANNELS=plan.tile_channels
    )


def test_no_points_are_read_in_bounds_in_every_channel_tile(backend):
    inputs = backend.put(torch.ones(1, 130, 0), torch.zeros(1, 2, dtype=torch.int32))
    assert gather_points(*inputs).isnan().all()


def leaf(*shape):
    return torch.rand(shape, requires_grad=True)


def index(*shape):
    return torch.randint(5, shape)


XYZ, COUNTS = torch.rand(2, 5, 3), torch.tensor([5, 5])
ROWS = XYZ.flatten(0, 1)
# The call, its inputs, and the most host calls forward and backward on CUDA and on the NPU.
BUDGETS = {
    "group_points": (group_points, (leaf(2, 16, 5), index(2, 3, 4)), (2, 5), (4, 9)),
    "stacked grouping": (
        grouping_operation,
        (leaf(10, 16), index(10, 4), COUNTS, COUNTS),
        (2, 5),
        (4, 9),
    ),
    "three_interpolate": (
        three_interpolate,
        (leaf(2, 16, 5), index(2, 4, 3), leaf(2, 4, 3)),
        (2, 8),
        (4, 14),
    ),
    "sampling": (furthest_point_sample, (XYZ, 3), (2, 0), (2, 0)),
    "sampling a matrix": (furthest_point_sample_with_dist, (XYZ @ XYZ.mT, 3), (2, 0), (2, 0)),
    "ball_query": (ball_query, (0, 1, 4, XYZ, XYZ), (1, 0), (3, 0)),
    "stacked ball_query": (ball_query, (0, 1, 4, ROWS, ROWS, COUNTS, COUNTS), (1, 0), (3, 0)),
    "knn": (knn, (4, XYZ), (2, 0), (3, 0)),
    "three_nn": (three_nn, (XYZ, XYZ), (2, 0), (3, 0)),
}


@pytest.mark.parametrize("name", BUDGETS)
def test_host_calls(backend, host_calls, device_log, name):
    call, inputs, on_cuda, on_npu = BUDGETS[name]
    host_calls(call, *inputs).assert_within(*(on_cuda if backend.kind == "cuda" else on_npu))
    assert device_log.synchronisations == []


@pytest.mark.parametrize("points", [2048, 2049, 32768, 32769, 65536])
def test_sampling_is_one_launch(backend, device_log, points):
    if backend.kind == "cuda" and points >= 32768:
        pytest.skip("CUDA orders a large cloud first")
    furthest_point_sample(torch.rand(1, points, 3), 3)
    assert len(device_log.launches) == 1


@pytest.mark.rare_kernel
@pytest.mark.parametrize("points", [256, 257, 2049, 32768, 32769, 65537])
@pytest.mark.parametrize("kind", [lattice, non_finite])
def test_each_way_of_sampling(backend, kind, points):
    if backend.interpreted and backend.kind == "cuda" and points >= 32768:
        pytest.skip("test_pruned_sampling.py has CUDA's way for large clouds, at smaller sizes")
    xyz = kind(points)
    xyz[0, -1] = 7
    xyz[1, : points * 2 // 3] = torch.nan  # whole tiles and parts before the first pick
    picks = furthest_point_sample(backend.put(xyz), 5)
    assert_identical(picks, reference.furthest_point_sample(xyz, 5))


def test_sampling_works_only_until_the_points_run_out(device_log):
    furthest_point_sample(XYZ, 10**6)
    furthest_point_sample_with_dist(XYZ @ XYZ.mT, 10**6)
    assert [launch.arguments["count"] for launch in device_log.launches] == [6, 6]


def test_stacked_clouds_across_tile_borders(backend):
    points, centres = torch.tensor([130, 0, 17, 16]), torch.tensor([33, 2, 32, 70])
    xyz, center_xyz = lattice(163)[0], lattice(137)[0]
    arguments = 0, 0.8, 33, xyz, center_xyz, points, centres
    indices = stacked_ball_query(*arguments)
    assert_identical(ball_query(*backend.put(*arguments)), indices)
    arguments = xyz, indices, points, centres
    assert_identical(grouping_operation(*backend.put(*arguments)), stacked_group_points(*arguments))


def test_rows_that_the_counts_leave_out_have_no_points(backend):
    xyz, indices = torch.ones(40, 3), torch.zeros(40, 2, dtype=torch.int32)
    xyz, indices, *counts = backend.put(xyz, indices, torch.tensor([40]), torch.tensor([3]))
    assert ball_query(0, 1, 2, xyz, xyz, *counts).tolist() == [[0, 1]] * 3 + [[-1, 0]] * 37
    assert grouping_operation(xyz, indices, *counts).sum((1, 2)).tolist() == [6] * 3 + [0] * 37
