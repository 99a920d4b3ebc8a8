"""What the host issues and waits for on an accelerator."""

import pytest
import torch
from clouds import CENTER_POINT, POINT_PILLARS, SECOND, SMALL, VAST, cloud

from driving_ops import voxelize
from driving_ops.voxelize._runtime.accelerator.device import device_limits
from driving_ops.voxelize._runtime.accelerator.lanes import tile_lanes
from driving_ops.voxelize.hard_voxelize.tiling import tile_points, tile_voxels
from driving_ops_testing import tiling


def test_hard_voxelize_launches_its_plans(device_log):
    points = cloud(300)
    voxelize.hard_voxelize(points, *SMALL, 1, 2)
    limits = device_limits(points.device)
    items = tile_lanes(1, 300, limits)
    if limits.kind == "npu":
        rows = tile_voxels(2, 4, points.dtype, limits)
    else:
        rows = tile_points(300, 4, points.dtype, limits)
    tiling.assert_launched(device_log.launches[0], items.split, LANES=items.lanes)
    tiling.assert_launched(
        device_log.launches[-1], rows.split, ROWS=rows.tile_rows, CHANNELS=rows.tile_channels
    )


def test_empty_input_launches_nothing(device_log):
    points = torch.zeros(0, 4, requires_grad=True)
    voxelize.hard_voxelize(points, *SMALL, 2, 9).voxels.sum().backward()
    voxelize.voxelize_batch([points, points], *SMALL, 2, 9, reduce="mean")
    voxelize.unique_voxel(voxelize.point_to_voxel(points, *SMALL))
    assert device_log.launches == []


def test_fixed_shapes_never_wait_for_the_device(device_log):
    points, coors = cloud(9).requires_grad_(), torch.randint(2, (9, 4))
    voxelize.dynamic_voxelize(points, *SMALL)
    voxelize.voxel_to_point(voxelize.point_to_voxel(points, *SMALL), *SMALL)
    voxelize.pillar_scatter(points, coors, 2, (2, 2)).sum().backward()
    assert device_log.launches
    assert device_log.synchronisations == []


@pytest.mark.parametrize(
    "call",
    [
        lambda x: voxelize.hard_voxelize(x, *SMALL, 2, 9).voxels.sum().backward(),
        lambda x: voxelize.voxelize_batch([x, x], *SMALL, 2, 9, reduce="mean")[0].sum().backward(),
        lambda x: voxelize.unique_voxel(voxelize.point_to_voxel(x, *SMALL)),
        lambda x: voxelize.hard_voxelize(x, *SMALL, 200, 9),
        lambda x: voxelize.dynamic_scatter(x, torch.randint(1500, (9, 4)))[0].sum().backward(),
    ],
)
def test_a_length_costs_one_wait(device_log, call):
    call(cloud(9).requires_grad_())
    # A batch's offsets are made on the host, and sent without waiting.
    assert len([name for name in device_log.synchronisations if name != "tensor"]) == 1


@pytest.mark.parametrize(
    ("settings", "sorts"),
    [(SECOND, 0), (POINT_PILLARS, 0), (CENTER_POINT, 0), ((*SMALL, 65, 9), 1), ((*VAST, 2, 9), 1)],
)
def test_host_calls_of_hard_voxelize(backend, host_calls, settings, sorts):
    points = cloud(9, grid=settings).requires_grad_()
    calls = host_calls(lambda x: voxelize.hard_voxelize(x, *settings).voxels, points)
    if backend.kind == "cuda":
        calls.assert_within(10, 2)
        assert sum("sort" in name for name in calls.forward) == sorts
    else:
        assert not any("sort" in name for name in calls.backward)


@pytest.mark.parametrize(("reduce", "forward"), [(None, 12), ("mean", 14)])
def test_host_calls_of_voxelize_batch(backend, host_calls, reduce, forward):
    if backend.kind != "cuda":
        pytest.skip("the NPU sorts")
    clouds = cloud(9).requires_grad_(), cloud(5)
    calls = host_calls(
        lambda *x: voxelize.voxelize_batch(x, *SMALL, 2, 9, reduce=reduce)[0], *clouds
    )
    calls.assert_within(forward, 2)


def test_host_calls_of_dynamic_voxelize(host_calls):
    host_calls(voxelize.dynamic_voxelize, cloud(9), *SMALL).assert_within(1)


def test_host_calls_of_pillar_scatter(backend, host_calls):
    features, coors = torch.randn(3, 16, requires_grad=True), torch.eye(4, dtype=torch.int32)[:3]
    calls = host_calls(voxelize.pillar_scatter, features, coors, 2, (4, 4))
    calls.assert_within(*((4, 3) if backend.kind == "cuda" else (6, 3)))


@pytest.mark.parametrize("reduce_type", ["max", "mean", "sum"])
@pytest.mark.parametrize("index_dtype", [torch.int32, torch.int64])
def test_host_calls_of_dynamic_scatter(backend, host_calls, reduce_type, index_dtype):
    feats = torch.randn(9, 16, requires_grad=True)
    coors = torch.randint(1500, (9, 4), dtype=index_dtype)
    calls = host_calls(lambda x: voxelize.dynamic_scatter(x, coors, reduce_type), feats)
    calls.assert_within(*((9, 4) if backend.kind == "cuda" else (28, 7)))
