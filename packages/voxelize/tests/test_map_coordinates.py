"""Grids far from zero, and float64 points."""

import math

import pytest
import torch
from clouds import POINT_PILLARS, cloud

from driving_ops import voxelize
from driving_ops.voxelize.compat import mmcv
from driving_ops.voxelize.dynamic_voxelize import reference
from driving_ops_testing.compare import assert_identical

SIZES, NEAR = POINT_PILLARS[:2]
# An easting, a northing and a height that float32 does not hold.
SHIFT = torch.tensor([500_123.37, 5_400_000.21, 2_310.4], dtype=torch.float64)
FAR = (torch.tensor(NEAR, dtype=torch.float64).view(2, 3) + SHIFT).flatten().tolist()

pytestmark = pytest.mark.filterwarnings("error:.*cannot resolve")


@pytest.fixture
def put_float64(backend):
    if backend.kind == "npu":
        pytest.skip("an NPU has no float64")
    return backend.put


def near_and_far(count):
    near = cloud(count, grid=POINT_PILLARS).double().repeat(2, 1)
    return near, torch.cat([near[:, :3] + SHIFT, near[:, 3:]], 1)


def test_the_cell_count():
    assert voxelize.grid_size(SIZES, FAR) == (432, 496, 1)
    assert mmcv.Voxelization(SIZES, FAR, 5).grid_size.tolist() == [432, 496, 1]
    # Both ends of this y round to one float32.
    assert voxelize.grid_size([1, 0.01, 1], [0, -5.4e6, 0, 1, -5.4e6 + 0.2, 1]) == (1, 20, 1)


def test_points_that_float32_would_merge(put_float64):
    points = torch.tensor([[0, 5.4e6 + y, 0] for y in (0.05, 0.25, 0.95)], dtype=torch.float64)
    cells = voxelize.dynamic_voxelize(
        put_float64(points), [1, 0.1, 1], [0, 5.4e6, 0, 1, 5.4e6 + 1, 1]
    )
    assert cells[:, 1].tolist() == [0, 2, 9]


@pytest.mark.parametrize("name", ["dynamic_voxelize", "point_to_voxel"])
def test_cells_are_those_near_zero(put_float64, name):
    near, far = near_and_far(150)
    expected = getattr(reference, name)(near, SIZES, NEAR)
    assert_identical(getattr(voxelize, name)(put_float64(far), SIZES, FAR), expected)
    assert_identical(getattr(reference, name)(far, SIZES, FAR), expected)


@pytest.mark.parametrize(
    "call",
    [
        lambda points, bounds: voxelize.hard_voxelize(points, SIZES, bounds, 2, 99)[1:],
        lambda points, bounds: voxelize.voxelize_batch(
            [points], SIZES, bounds, 2, 99, reduce="mean"
        ),
        lambda points, bounds: mmcv.voxelization(points, SIZES, bounds, 2, 99),
    ],
)
def test_voxels_hold_the_points_as_given(put_float64, call):
    near, far = near_and_far(30)
    far = put_float64(far.requires_grad_())
    voxels, *indices = call(far, FAR)
    expected, *expected_indices = call(put_float64(near), NEAR)
    assert_identical(indices, expected_indices)
    assert_identical(voxels[..., :3], expected[..., :3].cpu() + SHIFT)
    (gradient,) = torch.autograd.grad(voxels.sum(), far)
    assert gradient.sum().item() == voxels.numel()


@pytest.mark.parametrize("bounds", [NEAR, FAR], ids=["near", "far"])
def test_float64_is_compared_with_max_before_it_is_rounded(put_float64, bounds):
    high = bounds[3:]
    below = [math.nextafter(value, -math.inf) for value in high]
    rows = [below, bounds[:3], *([*below[:i], high[i], *below[i + 1 :]] for i in range(3))]
    points = put_float64(torch.tensor(rows, dtype=torch.float64))
    expected = [[431, 495, 0], [0, 0, 0]] + [[-1, -1, -1]] * 3
    assert voxelize.dynamic_voxelize(points, SIZES, bounds).tolist() == expected


def test_float32_points_get_the_cells_of_the_values_they_hold_and_a_warning(backend):
    points = near_and_far(100)[1].float()
    position = (points[:, :3].double() - torch.tensor(FAR[:3], dtype=torch.float64)) / torch.tensor(
        SIZES
    )
    inside = ((position >= 0) & (position < torch.tensor([432, 496, 1]))).all(1, keepdim=True)
    with pytest.warns(UserWarning, match="points of torch.float32 cannot resolve .* in float64"):
        cells = voxelize.dynamic_voxelize(backend.put(points), SIZES, FAR)
    assert_identical(cells, torch.where(inside, position.floor(), -1).int())


@pytest.mark.full_size
def test_a_scan_moved_by_whole_steps_keeps_every_cell(put_float64, scans):
    shift = torch.tensor([488, 5273, 2], dtype=torch.float64) * 1024
    sizes, bounds = [0.125, 0.125, 4], torch.tensor([[0, -40, -3], [70, 40, 1]])
    points = (scans.front[:, :3].double() + shift) - shift  # as float64 holds them out there
    expected = reference.dynamic_voxelize(points, sizes, bounds.flatten().tolist())
    cells = voxelize.dynamic_voxelize(
        put_float64(points + shift), sizes, (bounds + shift).flatten()
    )
    assert_identical(cells, expected)
