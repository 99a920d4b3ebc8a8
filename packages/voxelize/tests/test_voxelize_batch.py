import math

import pytest
import torch
from clouds import POINT_PILLARS, SMALL, UNIT, cloud

from driving_ops.voxelize import voxelize_batch
from driving_ops.voxelize.hard_voxelize import reference
from driving_ops_testing import memory
from driving_ops_testing.calls import step
from driving_ops_testing.compare import assert_close, assert_identical

both_forms = pytest.mark.parametrize("reduce", [None, "mean"])


def check(backend, clouds, *settings, reduce):
    def run(function, inputs):
        leaves = [points.detach().requires_grad_() for points in inputs]
        return step(lambda *x: function(x, *settings, reduce=reduce), leaves)

    expected = run(reference.voxelize_batch, [points.double() for points in clouds])
    assert_close(run(voxelize_batch, backend.put(clouds)), expected, terms=settings[2])


def test_the_same_cell_in_two_clouds_is_two_voxels(backend):
    a, b = [0.5, 1.5, 2.5], [3.5, 0.5, 0.5]
    clouds = backend.put([torch.tensor([a, b, a]), torch.tensor([a]), torch.tensor([b, a])])
    _, coors, counts = voxelize_batch(clouds, *UNIT, 4, 1)
    assert coors.tolist() == [[0, 0, 1, 2], [1, 0, 1, 2], [2, 3, 0, 0]]
    assert counts.tolist() == [2, 1, 1]


@both_forms
@pytest.mark.parametrize("sizes", [[40], [0], [0, 0], [0, 90, 0, 0, 1, 270, 0]])
def test_cloud_sizes(backend, sizes, reduce):
    check(backend, [cloud(size) for size in sizes], *SMALL, 3, 20, "ZYX", reduce=reduce)


@both_forms
def test_clouds_with_many_points_a_voxel(backend, reduce):
    clouds = [torch.rand(size, 4) * torch.tensor([2, 1, 1, 1]) for size in (0, 700, 0, 30)]
    check(backend, clouds, *UNIT, 300, 9, reduce=reduce)


@both_forms
def test_no_clouds(backend, reduce):
    for clouds in [], backend.put(torch.zeros(0, 7, 3)):
        voxels, coors, counts = voxelize_batch(clouds, *UNIT, 5, 9, reduce=reduce)
        assert voxels.shape == ((0, 3) if reduce else (0, 5, 3))
        assert (coors.shape, counts.shape) == ((0, 4), (0,))


def test_stacked_clouds(backend):
    clouds = backend.put(cloud(60).view(3, 20, 4))
    assert_identical(voxelize_batch(clouds, *SMALL, 2, 9), voxelize_batch([*clouds], *SMALL, 2, 9))


@pytest.mark.parametrize("features", [3, 8, 9, 130])
def test_mean_at_any_feature_count(backend, dtype, features):
    check(backend, [cloud(25, features).to(dtype)], *SMALL, 2, 9, reduce="mean")


def test_mean_ignores_neighbouring_memory(backend):
    points = backend.put(cloud(40, 6))
    points[:, 4:], points[1::2] = math.nan, math.inf
    for view in points[::2, :4], points[:1, :4].expand(9, 4):
        result = voxelize_batch([view], *SMALL, 3, 20, reduce="mean")
        assert_close(
            result, reference.voxelize_batch([view.cpu()], *SMALL, 3, 20, reduce="mean"), 3
        )


@pytest.mark.full_size
def test_mean_of_more_points_than_a_half_can_count(backend, dtype):
    points = backend.put(torch.full((2**17, 3), 1.5, dtype=dtype, requires_grad=True))
    means, _, counts = voxelize_batch([points], *UNIT, 2**62, 1, reduce="mean")
    assert (means.tolist(), counts.tolist()) == ([[1.5] * 3], [2**17])
    means.backward(torch.full_like(means, 2**10))
    assert (points.grad == 2**-7).all()


def test_editing_the_counts_leaves_the_gradient_alone(backend):
    points = backend.put(torch.ones(2, 3, requires_grad=True))
    means, _, counts = voxelize_batch([points], *UNIT, 5, 9, reduce="mean")
    counts.fill_(7)
    means.sum().backward()
    assert (points.grad == 0.5).all()


def test_float16_clouds_under_bfloat16_autocast(backend):
    clouds = backend.put([cloud(9).half(), cloud(7).half()])
    expected = voxelize_batch(clouds, *SMALL, 2, 9)
    with torch.autocast(backend.device.type, torch.bfloat16):
        assert_identical(voxelize_batch(clouds, *SMALL, 2, 9), expected)


@both_forms
@pytest.mark.full_size
@pytest.mark.parametrize("threads", [2, 7])
def test_scans(backend, scans, threads, reduce):
    torch.set_num_threads(threads)
    clouds = [scans.front, scans.surround[:, :4]]
    check(backend, clouds, *POINT_PILLARS[:2], 6, 3500, reduce=reduce)


@pytest.mark.cpu_only
@pytest.mark.memory
def test_mean_never_makes_the_padded_tensor():
    grid = [0.05] * 3, SMALL[1]
    clouds = [cloud(20_000), cloud(20_000)]
    assert len(voxelize_batch(clouds, *grid, 1000, 10**9, reduce="mean")[0]) > 20_000
    peak = memory.peak_extra_bytes(
        lambda: voxelize_batch(clouds, *grid, 1000, 10**9, reduce="mean")
    )
    assert peak < 8 * 2**20
