"""What the host issues and waits for on an accelerator."""

import pytest
import torch
from scenes import scene

from driving_ops.roiaware_pool3d import points_in_boxes_all, points_in_boxes_part, roiaware_pool3d
from driving_ops.roiaware_pool3d._runtime.accelerator.device import device_limits
from driving_ops.roiaware_pool3d.roiaware_pool3d.tiling import tile_parts, tile_shares
from driving_ops.roiaware_pool3d.tiling import tile_pairs
from driving_ops_testing.tiling import assert_launched


def call_everything(rois, pts, features):
    for mode in ("max", "avg"):
        roiaware_pool3d(rois, pts, features, 2, 3, mode).sum().backward()
    points_in_boxes_part(pts[None], rois[None])
    points_in_boxes_all(pts[None], rois[None])


def test_nothing_waits_for_the_device(device_log):
    inputs = scene(2, 9, 2, (2, 2, 2))
    device_log.synchronisations.clear()
    call_everything(*inputs)
    assert device_log.launches
    assert device_log.synchronisations == []


def test_no_points_launch_nothing(device_log):
    call_everything(*scene(2, 0, 2, (2, 2, 2)))
    assert device_log.launches == []


def test_pooling_launches_its_plans(device_log):
    inputs = scene(2, 70, 1, (1, 1, 1))
    roiaware_pool3d(*inputs, 1, 2, "avg").sum().backward()
    limits = device_limits(inputs[0].device)
    launches = {launch.kernel.fn.__name__: launch for launch in device_log.launches}
    if limits.kind == "cuda":
        parts = tile_parts(2, 70, 1, limits)
        assert_launched(launches["rank_kernel"], parts.split, part_points=parts.part_points)
    else:
        pairs = tile_pairs(1, 70, 2, limits)
        assert_launched(launches["cell_kernel"], pairs.split, POINTS=pairs.tile_points)
    shares = tile_shares(70, 1, torch.float32, limits)
    assert_launched(launches["shares_kernel"], shares.split, POINTS=shares.tile_rows)


@pytest.mark.parametrize("mode", ["max", "avg"])
@pytest.mark.parametrize("limit", [128, 1000])
def test_host_calls_of_pooling(backend, host_calls, mode, limit):
    inputs = scene(2, 200, 4, (2, 2, 2))
    calls = host_calls(lambda *given: roiaware_pool3d(*given, 2, limit, mode), *inputs)
    sorts = [sum("sort" in name for name in names) for names in calls]
    if backend.kind == "cuda":
        calls.assert_within(8, 8)
    assert sorts == ([0, 0] if backend.kind == "cuda" else [1, 1])


@pytest.mark.parametrize("call", [points_in_boxes_part, points_in_boxes_all])
def test_host_calls_of_points_in_boxes(backend, host_calls, call):
    rois, pts, _ = scene(3, 9, 1, (1, 1, 1))
    host_calls(call, pts[None], rois[None]).assert_within(2 if backend.kind == "cuda" else 5)
