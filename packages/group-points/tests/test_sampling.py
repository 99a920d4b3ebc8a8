import numpy as np
import pytest
import torch
from clouds import KINDS, lattice, non_finite, on_x_axis

from driving_ops.group_points import furthest_point_sample, furthest_point_sample_with_dist
from driving_ops.group_points.furthest_point_sample import reference
from driving_ops.group_points.knn.reference import squared_distances
from driving_ops_testing.compare import assert_identical


def assert_like_reference(backend, xyz, count):
    picks = furthest_point_sample(backend.put(xyz), count)
    assert_identical(picks, reference.furthest_point_sample(xyz, count))


@pytest.mark.parametrize(
    ("xs", "expected"),
    [
        pytest.param((0, 1, 10, 4), [0, 2, 3, 1], id="furthest first"),
        pytest.param((0, 2, -2, 1, -1), [0, 1, 2, 3, 4], id="ties"),
        pytest.param((5, 6), [0, 1, 0, 0], id="points run out"),
        pytest.param((0, 3, 3, 0), [0, 1, 0, 0], id="repeats"),
        pytest.param((0, torch.nan, 1, torch.inf, 2), [0, 4, 2, 0, 0], id="non-finite"),
        pytest.param((torch.nan, torch.inf, 1, 2, 9), [2, 4, 3, 2, 2, 2, 2], id="NaN start"),
        pytest.param((-torch.inf, 1, 2), [1, 2, 1], id="infinite start"),
        pytest.param((torch.nan, torch.nan), [0, 0], id="nothing finite"),
        pytest.param((0, 1, 1e30, -2e30), [0, 2, 3, 1], id="overflowing distances tie"),
    ],
)
def test_small_examples(backend, xs, expected):
    xyz = on_x_axis(*xs)
    assert furthest_point_sample(backend.put(xyz), len(expected)).tolist() == [expected]
    matrix = backend.put(squared_distances(xyz, xyz))
    assert furthest_point_sample_with_dist(matrix, len(expected)).tolist() == [expected]


@pytest.mark.parametrize("kind", KINDS)
def test_awkward_clouds(backend, kind):
    points, count = (150, 12) if backend.interpreted else (1500, 300)
    assert_like_reference(backend, kind(points), count)


@pytest.mark.cpu_only
@pytest.mark.parametrize("kind", KINDS)
def test_clouds_that_are_sampled_in_rounds(backend, kind):
    assert_like_reference(backend, kind(6500), 300)


@pytest.mark.cpu_only
def test_rounds_until_the_points_run_out(backend):
    assert_like_reference(backend, torch.rand(1, 900, 3).repeat(1, 5, 1), 910)


@pytest.mark.parametrize("points", [1, 7, 8, 9, 70, 1030])
def test_a_matrix_is_read_by_rows(backend, dtype, points):
    """Not symmetric, with ties, negative distances and a diagonal that is not zero."""
    matrix = (torch.randint(-1, 60, (2, points, points)) / 4).to(dtype)
    matrix[torch.rand(matrix.shape) < 0.01] = torch.nan
    for given in (matrix, matrix.mT):
        picks = furthest_point_sample_with_dist(backend.put(given), 9)
        assert_identical(picks, reference.furthest_point_sample_with_dist(given, 9))


@pytest.mark.parametrize("diagonal", [0, 0.5])
def test_far_more_picks_than_points(backend, diagonal):
    """A diagonal above zero, as `cdist` leaves, keeps a distance positive for ever."""
    xyz = on_x_axis(torch.nan, 0, 3, 1)
    matrix = squared_distances(xyz, xyz) + torch.diag(torch.tensor([0, 0, 0, diagonal]))
    picks = furthest_point_sample_with_dist(backend.put(matrix), 2**20).cpu()
    assert_identical(picks[:, :9], reference.furthest_point_sample_with_dist(matrix, 9))
    assert (picks[:, 3:] == (3 if diagonal else 1)).all()


@pytest.mark.cpu_only
@pytest.mark.parametrize("points", [50, 6500])
def test_many_rows_before_the_first_finite_one(backend, points):
    xyz = torch.rand(1, points, 3)
    xyz[0, :20, 1] = torch.inf
    assert furthest_point_sample(xyz, 1).item() == 20
    assert_like_reference(backend, xyz, 60)


def test_a_matrix_is_compared_in_float32(backend, dtype):
    matrix = torch.tensor([0, 1, 1 + 1e-12], dtype=torch.float64).repeat(1, 3, 1).to(dtype)
    assert furthest_point_sample_with_dist(backend.put(matrix), 2).tolist() == [[0, 1]]


def test_a_matrix_must_be_square():
    with pytest.raises(ValueError, match=r"points_dist must have shape \[B, N, N\].*\[1, 5, 3\]"):
        furthest_point_sample_with_dist(torch.rand(1, 5, 3), 2)


@pytest.mark.full_size
@pytest.mark.parametrize("points", [1, 7, 8, 9, 64, 65, 512, 513])
def test_sizes_across_leaf_borders(backend, points):
    assert_like_reference(backend, torch.rand(3, points, 3), min(points + 2, 100))


@pytest.mark.rare_kernel
@pytest.mark.parametrize("points", [1024, 1025, 4097, 8193])
@pytest.mark.parametrize("kind", [lattice, non_finite])
def test_sizes_across_tile_borders(backend, kind, points):
    xyz = kind(points)
    xyz[0, -1] = 7
    assert_like_reference(backend, xyz, 6)


def test_more_clouds_than_cores(backend):
    assert_like_reference(backend, torch.rand(75, 5, 3), 3)


@pytest.mark.full_size
def test_scans(backend, scans):
    assert_like_reference(backend, scans.rooms(2, 10000), 256)
    assert_like_reference(backend, scans.surround[None, :, :3], 128)


def test_any_float_dtype_is_measured_in_float32(backend, dtype):
    assert_like_reference(backend, (torch.rand(1, 40, 3, dtype=torch.float64) * 900).to(dtype), 8)


@pytest.mark.parametrize(("batches", "points", "count"), [(0, 5, 3), (2, 0, 3), (2, 5, 0)])
def test_empty_input(backend, batches, points, count):
    picks = furthest_point_sample(backend.put(torch.rand(batches, points, 3)), count)
    assert_identical(picks, torch.zeros(batches, count, dtype=torch.int32))
    matrix = backend.put(torch.rand(batches, points, points))
    assert_identical(furthest_point_sample_with_dist(matrix, count), picks)


@pytest.mark.parametrize("count", [np.int64(2), torch.tensor(2)])
def test_count_of_another_type(backend, count):
    assert furthest_point_sample(backend.put(on_x_axis(0, 1, 5)), count).tolist() == [[0, 2]]


@pytest.mark.parametrize(
    ("xyz", "count", "error", "message"),
    [
        (torch.rand(1, 5, 4), 2, ValueError, r"points_xyz must have shape \[B, N, 3\]"),
        (torch.rand(1, 5, 3).long(), 2, TypeError, "points_xyz must be float32"),
        (torch.rand(1, 5, 3), -1, ValueError, "num_points must be at least 0, got -1"),
        (torch.rand(1, 5, 3), 2**31, ValueError, "num_points must be at most"),
        (torch.rand(1, 5, 3), 2.0, TypeError, "num_points must be an integer, got 2.0"),
        (torch.rand(3).expand(1, 2**31, 3), 2, ValueError, "points in points_xyz must be at most"),
    ],
)
def test_errors(xyz, count, error, message):
    with pytest.raises(error, match=message):
        furthest_point_sample(xyz, count)
