import numpy as np
import pytest
import torch
from clouds import KINDS, lattice, on_x_axis

from driving_ops.group_points import ball_query, knn, three_nn
from driving_ops.group_points.ball_query.reference import ball_query as reference_ball_query
from driving_ops.group_points.knn.reference import knn as reference_knn
from driving_ops.group_points.knn.reference import three_nn as reference_three_nn
from driving_ops_testing import memory
from driving_ops_testing.compare import assert_identical

NAN, INF = torch.nan, torch.inf


def assert_balls_like_reference(backend, *arguments):
    assert_identical(ball_query(*backend.put(*arguments)), reference_ball_query(*arguments))


def assert_knn_like_reference(backend, *arguments):
    assert_identical(knn(*backend.put(*arguments)), reference_knn(*arguments))


@pytest.mark.parametrize(
    ("radii", "xs", "centre", "expected"),
    [
        pytest.param((0, 1), (9, 0.9, 0.5, 0.1), 0, [1, 2], id="index order"),
        pytest.param((0, 1), (9, 8), 0, [0, 0, 0], id="no neighbour"),
        pytest.param((0, 1), (9, 0.5, 0.2), 0, [1, 2, 1, 1, 1], id="padded with the first"),
        pytest.param((1, 2), (2, 0.5, 1, 0), 0, [2, 3, 2], id="shell and its centre"),
        pytest.param((0, 1e-30), (1, 0), 0, [1, 1], id="radius that underflows"),
        pytest.param((0, INF), (NAN, INF, 1e30, 1e9), 0, [3, 3], id="non-finite points"),
        pytest.param((0, INF), (1, INF), INF, [0, 0], id="infinite centre"),
        pytest.param((0, 1), (1, NAN), NAN, [0, 0], id="NaN centre"),
    ],
)
def test_small_balls(backend, radii, xs, centre, expected):
    clouds = backend.put(on_x_axis(*xs), on_x_axis(centre))
    assert ball_query(*radii, len(expected), *clouds).tolist() == [[expected]]


@pytest.mark.parametrize(
    ("xs", "centre", "expected"),
    [
        pytest.param((9, 3, 1, 2), 0, [2, 3, 1], id="nearest first"),
        pytest.param((2, 1, -1, 1), 0, [1, 2], id="ties"),
        pytest.param((2, 1, 3), 0, [1, 0, 2, 0, 0], id="points run out"),
        pytest.param((NAN, INF, 5, 1e30, 4), 0, [4, 2, 0, 0], id="non-finite points"),
        pytest.param((1, INF, 2), INF, [0, 0], id="infinite centre"),
        pytest.param((1, 2), NAN, [0, 0], id="NaN centre"),
    ],
)
def test_small_knn(backend, xs, centre, expected):
    clouds = backend.put(on_x_axis(*xs), on_x_axis(centre))
    assert knn(len(expected), *clouds)[0, :, 0].tolist() == expected


@pytest.mark.parametrize("kind", KINDS)
def test_awkward_clouds(backend, kind):
    points, centres = (140, 9) if backend.interpreted else (2300, 150)
    xyz = kind(points)
    center_xyz = torch.cat([xyz[:, : centres // 2], kind(centres)[:, centres // 2 :]], 1)
    assert_balls_like_reference(backend, 0, 0.25, 9, xyz, center_xyz)
    assert_balls_like_reference(backend, 0.25, 0.5, 5, xyz, center_xyz)
    assert_knn_like_reference(backend, 9, xyz, center_xyz)
    assert_identical(three_nn(*backend.put(center_xyz, xyz)), reference_three_nn(center_xyz, xyz))


@pytest.mark.parametrize(
    ("xs", "target", "distances", "indices"),
    [
        pytest.param((9, -2, 2, 1), 0, [1, 2, 2], [3, 1, 2], id="ties"),
        pytest.param((4, 3), 0, [3, 4, INF], [1, 0, 0], id="points run out"),
        pytest.param((), 0, [INF] * 3, [0, 0, 0], id="no points"),
        pytest.param((NAN, 1e30, 5), 0, [5, INF, INF], [2, 0, 0], id="non-finite points"),
        pytest.param((1, 2, 3), NAN, [INF] * 3, [0, 0, 0], id="NaN target"),
    ],
)
def test_small_three_nn(backend, xs, target, distances, indices):
    found = three_nn(*backend.put(on_x_axis(target).requires_grad_(), on_x_axis(*xs)))
    assert [tensor.tolist() for tensor in found] == [[[distances]], [[indices]]]
    assert not found[0].requires_grad


@pytest.mark.full_size
@pytest.mark.parametrize("radii", [(0, 2), (0, 0.6), (1.2, 2), (0.5, 0.501)])
def test_large_balls_and_thin_shells(backend, radii):
    xyz = torch.rand(1, 6000, 3)
    assert_balls_like_reference(backend, *radii, 32, xyz, xyz[:, :300])


@pytest.mark.cpu_only
def test_a_million_points_in_every_ball():
    xyz = torch.rand(1, 10**6, 3)
    assert (ball_query(0, 2, 4, xyz, xyz[:, :250_000]) == torch.arange(4)).all()


@pytest.mark.full_size
def test_a_crowd_just_out_of_reach(backend):
    """Every box on the way to the first centres keeps the whole crowd."""
    xyz, centres = torch.rand(1, 20000, 3), torch.rand(1, 140, 3)
    xyz[0, :19000] = 0.5
    centres[0, :2] = torch.tensor([[0.49] * 3, [0.51] * 3])
    assert_balls_like_reference(backend, 0, 0.01, 5, xyz, centres)


@pytest.mark.parametrize(
    ("points", "centres", "count"),
    [
        (1, 1, 1),
        (33, 17, 8),
        (129, 2, 65),
        (60, 1, 130),
        *(
            pytest.param(*sizes, marks=pytest.mark.full_size)
            for sizes in [(257, 129, 17), (700, 30, 256), (700, 30, 257), (300, 1100, 400)]
        ),
    ],
)
def test_sizes_across_borders(backend, points, centres, count):
    clouds = lattice(points), lattice(centres)
    assert_balls_like_reference(backend, 0, 1.1, count, *clouds)
    assert_knn_like_reference(backend, count, *clouds)


@pytest.mark.full_size
def test_scans(backend, scans):
    room, street = scans.rooms(1, 20000), scans.surround[None, :, :3]
    for xyz, radius in ((room, 0.2), (street, 0.8)):
        centres = xyz[:, :: xyz.shape[1] // 70]
        assert_balls_like_reference(backend, 0, radius, 64, xyz, centres)
        assert_knn_like_reference(backend, 16, xyz, centres)


@pytest.mark.cpu_only
@pytest.mark.parametrize("threads", [1, 2, 5])
def test_one_cloud_shared_between_threads(backend, threads):
    torch.set_num_threads(threads)
    xyz, centres = torch.rand(1, 600, 3), torch.rand(1, 1300, 3)
    centres[0, ::9, 1] = NAN
    assert_balls_like_reference(backend, 0, 0.2, 16, xyz, centres)
    assert_knn_like_reference(backend, 3, xyz, centres)


def test_any_float_dtype_is_measured_in_float32(backend, dtype):
    xyz, centres = (torch.rand(1, 30, 3, dtype=torch.float64) * 900).to(dtype), torch.rand(1, 2, 3)
    assert_balls_like_reference(backend, 0, 700, 4, xyz, centres)
    assert_knn_like_reference(backend, 4, xyz, centres)


def test_knn_default_centres_and_transposed(backend):
    xyz, centres = torch.rand(2, 7, 3), torch.rand(2, 4, 3)
    assert_identical(knn(2, backend.put(xyz)), reference_knn(2, xyz, xyz))
    assert_identical(knn(2, backend.put(xyz.mT), None, True), reference_knn(2, xyz, xyz))
    found = knn(2, *backend.put(xyz.mT.contiguous(), centres.mT.contiguous()), transposed=True)
    assert_identical(found, reference_knn(2, xyz, centres))


@pytest.mark.parametrize(("batches", "points", "centres"), [(0, 5, 3), (2, 0, 3), (2, 5, 0)])
def test_empty_input(backend, batches, points, centres):
    clouds = backend.put(torch.rand(batches, points, 3), torch.rand(batches, centres, 3))
    zeros = torch.zeros(batches, centres, 4, dtype=torch.int32)
    assert_identical((ball_query(0, 1, 4, *clouds), knn(4, *clouds)), (zeros, zeros.mT))
    assert_identical(three_nn(*clouds[::-1]), (zeros[..., :3] + INF, zeros[..., :3]))


@pytest.mark.parametrize("number", [np.int32, torch.tensor])
def test_numbers_of_another_type(backend, number):
    clouds = backend.put(on_x_axis(5, 2, 1), on_x_axis(0))
    assert ball_query(number(0), number(3), number(2), *clouds).tolist() == [[[1, 2]]]
    assert knn(number(1), *clouds).tolist() == [[[2]]]


@pytest.mark.parametrize("radii", [(1, 1), (2, 1), (-1, 1), (0, NAN), (NAN, 1), (0, 0)])
def test_bad_radii(radii):
    with pytest.raises(ValueError, match="0 <= min_radius < max_radius, got min_radius="):
        ball_query(*radii, 1, torch.rand(1, 2, 3), torch.rand(1, 2, 3))


@pytest.mark.parametrize("search", [knn, lambda *rest: ball_query(0, 1, *rest)])
@pytest.mark.parametrize(
    ("count", "centres", "error", "message"),
    [
        (0, torch.rand(1, 2, 3), ValueError, "must be at least 1, got 0"),
        (2**31, torch.rand(1, 2, 3), ValueError, "must be at most"),
        (1.5, torch.rand(1, 2, 3), TypeError, "must be an integer, got 1.5"),
        (1, torch.rand(2, 2, 3), ValueError, "with B = 1 as in xyz"),
        (1, torch.rand(1, 2, 4), ValueError, r"center_xyz must have shape \[B, M, 3\]"),
        (1, torch.rand(1, 2, 3).int(), TypeError, "center_xyz must be float32"),
        (1, torch.rand(3).expand(1, 2**31, 3), ValueError, "points in center_xyz must be at most"),
    ],
)
def test_errors(search, count, centres, error, message):
    with pytest.raises(error, match=message):
        search(count, torch.rand(1, 5, 3), centres)


def test_transposed_shape_error():
    with pytest.raises(ValueError, match=r"xyz must have shape \[B, 3, N\], got \[1, 5, 3\]"):
        knn(1, torch.rand(1, 5, 3), transposed=True)


@pytest.mark.cpu_only
@pytest.mark.memory
@pytest.mark.parametrize("spread", [1.0, 0.0])
def test_memory_follows_input_and_result(spread):
    xyz = torch.rand(1, 100_000, 3) * spread
    assert memory.peak_extra_bytes(lambda: ball_query(0, 0.03, 4, xyz, xyz)) < 64 * 2**20
    assert memory.peak_extra_bytes(lambda: knn(4, xyz)) < 64 * 2**20
