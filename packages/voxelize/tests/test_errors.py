"""Bad input gets an error that names its cause."""

import math
import warnings

import pytest
import torch
from clouds import UNIT

from driving_ops import voxelize
from driving_ops.voxelize.compat import mmcv, mx_driving

SIZES, RANGES = UNIT
CALLS = {
    "dynamic": voxelize.dynamic_voxelize,
    "keys": voxelize.point_to_voxel,
    "hard": lambda x, sizes, ranges, *rest: voxelize.hard_voxelize(x, sizes, ranges, 2, 9, *rest),
    "batch": lambda x, sizes, ranges, *rest: voxelize.voxelize_batch(
        [x], sizes, ranges, 2, 9, *rest
    ),
}
each_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


@each_call
def test_points(backend, call):
    one = backend.put(torch.zeros(1, 3))
    for points, error, message in [
        (one[:, :2], ValueError, r"shape \[N, F\] with F >= 3, got \[1, 2\]"),
        (one[0], ValueError, r"shape \[N, F\]"),
        (one[None], ValueError, r"shape \[N, F\]"),
        (one.int(), TypeError, "torch.int32"),
        (one.cpu().numpy(), TypeError, "must be a torch.Tensor, got ndarray"),
        (one.expand(2**31, 3), ValueError, r"number of points must be at most 2\^31 - 1"),
    ]:
        with pytest.raises(error, match=message):
            call(points, *UNIT)


@pytest.mark.parametrize(
    ("grid", "error", "message"),
    [
        (([1, 0, 1], RANGES), ValueError, "voxel_sizes must be 3 positive"),
        (([1, -1, 1], RANGES), ValueError, "voxel_sizes must be 3 positive"),
        (([1, math.nan, 1], RANGES), ValueError, "voxel_sizes must be 3 positive"),
        (([1, 1e-60, 1], RANGES), ValueError, "voxel_sizes must be 3 positive"),
        (([1, 1], RANGES), ValueError, "voxel_sizes must have 3 entries"),
        ((1.0, RANGES), TypeError, "voxel_sizes must be a sequence"),
        ((SIZES, [0, 0, 0, 4, 0, 4]), ValueError, "coor_ranges .* min < max"),
        ((SIZES, [0, 0, 5, 4, 4, 4]), ValueError, "coor_ranges .* min < max"),
        ((SIZES, [0, 0, 0, 4, 4, math.inf]), ValueError, "coor_ranges must be 6 finite"),
        (([1, 1, 9], RANGES), ValueError, r"1 to 2\^24 cells an axis"),
        ((SIZES, [0, 0, 0, 2**24 + 2, 1, 1]), ValueError, r"1 to 2\^24 cells an axis"),
        ((SIZES, [0, 0, 0, 2**24, 2**24, 2**15]), ValueError, r"at most 2\^62 cells"),
        ((*UNIT, "xzy"), ValueError, "layout must be one of .* got 'xzy'"),
        ((*UNIT, None), ValueError, "layout must be one of"),
    ],
)
def test_grids(backend, grid, error, message):
    for call in CALLS.values():
        with pytest.raises(error, match=message):
            call(backend.put(torch.zeros(0, 3)), *grid)
    with pytest.raises(error, match=message):
        voxelize.voxel_to_point(backend.put(torch.zeros(1, dtype=torch.int32)), *grid)
    if len(grid) == 2:
        with pytest.raises(error, match=message):
            voxelize.grid_size(*grid)


@pytest.mark.parametrize(
    ("caps", "error", "message"),
    [
        ((0, 9), ValueError, "max_points must be at least 1.* got 0"),
        ((2, 0), ValueError, "max_voxels must be at least 1.* got 0"),
        ((2, -2), ValueError, "max_voxels must be at least 1.* got -2"),
        ((2.0, 9), TypeError, "max_points must be an integer"),
        ((2, 2**70), ValueError, "max_voxels must fit in 64 bits"),
    ],
)
def test_caps(backend, caps, error, message):
    for call in voxelize.hard_voxelize, mmcv.voxelization, mx_driving.voxelization:
        with pytest.raises(error, match=message):
            call(backend.put(torch.zeros(1, 3)), *UNIT, *caps)


def test_batches(backend):
    one = backend.put(torch.zeros(1, 3))
    for clouds, error, message in [
        (one, TypeError, r"clouds must be a list .* got shape \[1, 3\]"),
        ([one, one.half()], TypeError, r"clouds\[1\] must be torch.float32"),
        ([one, one.repeat(1, 2)], ValueError, r"clouds\[1\] must have 3 columns"),
        ([one, one.to("meta")], ValueError, r"clouds\[1\] must be on the device"),
        ([one.expand(2**30, 3)] * 2, ValueError, "number of points"),
        (one.repeat(2, 1)[:, None].expand(2, 2**39, 3), ValueError, "number of points"),
    ]:
        with pytest.raises(error, match=message):
            voxelize.voxelize_batch(clouds, *UNIT, 2, 9)
    with pytest.raises(ValueError, match="reduce must be None or 'mean', got 'max'"):
        voxelize.voxelize_batch([one], *UNIT, 2, 9, reduce="max")


@pytest.mark.parametrize(
    "call", [voxelize.unique_voxel, lambda x: voxelize.voxel_to_point(x, *UNIT)]
)
def test_keys(backend, call):
    keys = backend.put(torch.zeros(1, dtype=torch.int32))
    with pytest.raises(TypeError, match="voxels must be int32 or int64"):
        call(keys.float())
    with pytest.raises(ValueError, match=r"voxels must have shape \[N\]"):
        call(keys[None])
    with pytest.raises(ValueError, match=r"at most 2\^31 - 1"):
        call(keys.expand(2**31))


def test_pillars(backend):
    features, coors = backend.put(torch.zeros(2, 3), torch.zeros(2, 4, dtype=torch.int32))
    for arguments, error, message in [
        ((coors.float(), 1, (2, 2)), TypeError, "coors must be int32 or int64"),
        ((coors[:, :3], 1, (2, 2)), ValueError, r"coors must have shape \[M, 4\]"),
        ((coors[:1], 1, (2, 2)), ValueError, "M = 2 as in features"),
        ((coors, -1, (2, 2)), ValueError, "batch_size must be at least 0"),
        ((coors, 1, (2, 0)), ValueError, "output_shape must be 2 positive sizes"),
        ((coors, 1, (1, 2, 2)), ValueError, "output_shape must have 2 entries"),
        ((coors, 2, (2**15, 2**15)), ValueError, r"at most 2\^31 - 1"),
        ((coors, 1, (2, 2), "YXZ"), ValueError, "layout"),
    ]:
        with pytest.raises(error, match=message):
            voxelize.pillar_scatter(features, *arguments)


def test_modules_check_when_built():
    with pytest.raises(ValueError, match="point_cloud_range must be 6 finite"):
        mmcv.DynamicScatter(SIZES, [0] * 6, True)
    with pytest.raises(ValueError, match="max_num_points must be at least 1"):
        mmcv.Voxelization(*UNIT, 0)
    with pytest.raises(ValueError, match="max_voxels must have 2 entries"):
        mmcv.Voxelization(*UNIT, 2, (1, 2, 3))
    with pytest.raises(ValueError, match="layout"):
        mx_driving.Voxelization(*UNIT, -1, layout="zyx")


@pytest.mark.parametrize("place", [[2, 0], [0, 3]])
def test_a_raw_gradient_place_outside_the_voxels(backend, place):
    inputs = backend.put(torch.ones(2, 3, 4), torch.tensor(place, dtype=torch.int32)[:, None])
    if backend.accelerated:
        assert torch.ops.driving_ops.hard_voxelize_backward(*inputs).isnan().all()
    else:
        with pytest.raises(IndexError, match="places must lie in 2 voxels of 3 slots"):
            torch.ops.driving_ops.hard_voxelize_backward(*inputs)


@pytest.mark.parametrize(
    "call",
    [
        *CALLS.values(),
        lambda points, *grid: voxelize.voxel_to_point(points[0].long(), *grid),
        lambda points, *grid: voxelize.grid_size(*grid),
    ],
)
def test_a_grid_that_misses_part_of_its_range_names_sizes_that_fit(backend, call):
    points, bounds = backend.put(torch.zeros(1, 3)), [0, 0, -3, 100, 4, 1]
    with pytest.raises(ValueError, match=r"3 for z from -3 to 1\..* 25.0% .* 4 or 2 fits"):
        call(points, [1, 1, 3], bounds)
    with pytest.raises(ValueError, match=r"for x .* 1.1% .* 10 or 9.0909091 fits"):
        call(points, [9.89, 1, 4], bounds)
    for sizes in [1, 1, 2], [9.0909091, 1, 4], [9.9, 1, 4]:
        call(points, sizes, bounds)


@pytest.mark.integration
def test_export_refuses_a_grid_that_misses_part_of_its_range():
    class Cells(torch.nn.Module):
        def forward(self, points):
            return voxelize.dynamic_voxelize(points, [1, 1, 3], RANGES)

    with pytest.raises(Exception, match="4 or 2 fits"):
        torch.export.export(Cells(), (torch.zeros(2, 3),))


@each_call
def test_warns_of_cells_too_small_for_float32(call):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        call(torch.rand(9, 3), [0.01, 0.01, 4], [-200, -200, -3, 200, 200, 1])
    with pytest.warns(UserWarning, match="float32 cannot resolve .* 0.0625 apart .* larger cells"):
        call(torch.rand(9, 3), SIZES, [0, 0, 0, 1e6, 4, 4])


@pytest.mark.parametrize("max_points", [10**9, 2**62])
def test_a_result_that_cannot_fit_names_max_points(backend, max_points):
    points = backend.put(torch.rand(300, 4) * 9)
    with pytest.raises(ValueError, match=rf"max_points must .* got shape \[\d+, {max_points}, 4\]"):
        voxelize.hard_voxelize(points, [1, 1, 1], [0, 0, 0, 9, 9, 9], max_points, 1000)
