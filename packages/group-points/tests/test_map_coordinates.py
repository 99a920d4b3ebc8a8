"""float64 clouds far from the origin give the results that they give near it."""

import pytest
import torch

from driving_ops.group_points import (
    GroupAll,
    QueryAndGroup,
    ball_query,
    furthest_point_sample,
    furthest_point_sample_with_dist,
    knn,
    three_nn,
)
from driving_ops.group_points.ball_query import reference as balls
from driving_ops.group_points.furthest_point_sample import reference as sampling
from driving_ops.group_points.knn import reference as nearest
from driving_ops_testing.compare import assert_identical

# In UTM, and from the Earth's centre.
PLACES = torch.tensor(
    [[[500300.0, 5400000.0, 40.0]], [[-2694045.0, -4293642.0, 3857878.0]]], dtype=torch.float64
)


@pytest.fixture(autouse=True)
def _with_float64(backend):
    if backend.name == "npu":
        pytest.skip("an NPU has no float64")


def local(points):
    """Multiples of 2^-10 m, which float32 holds exactly within 8 km of an origin."""
    return torch.randint(1024, (2, points, 3)).double() / 1024


def searches(xyz, centres):
    return (
        furthest_point_sample(xyz, 5),
        ball_query(0, 0.4, 4, xyz, centres),
        knn(4, xyz, centres),
        *three_nn(centres, xyz),
    )


def assert_like_references(backend, xyz, centres):
    expected = (
        sampling.furthest_point_sample(xyz, 5),
        balls.ball_query(0, 0.4, 4, xyz, centres),
        nearest.knn(4, xyz, centres),
        *nearest.three_nn(centres, xyz),
    )
    assert_identical(searches(*backend.put(xyz, centres)), expected)


def test_neighbours_a_fifth_of_a_metre_apart(backend):
    source = torch.zeros(1, 3, 3, dtype=torch.float64)
    source[0, :, 1] = source.new_tensor([5400000, 5400000.2, 5400001])
    distances, indices = three_nn(*backend.put(source[:, 1:2], source))
    assert indices.tolist() == [[[1, 0, 2]]]
    assert distances.flatten().tolist() == pytest.approx([0, 0.2, 0.8], abs=1e-4)


def test_each_sample_may_lie_somewhere_else(backend):
    xyz, centres = local(40), local(3)
    expected = searches(*backend.put(xyz.float(), centres.float()))
    assert_identical(searches(*backend.put(xyz + PLACES, centres + PLACES)), expected)
    assert_like_references(backend, xyz + PLACES, centres + PLACES)


def test_a_cloud_near_zero_is_only_rounded(backend):
    xyz = torch.rand(2, 40, 3, dtype=torch.float64) * 900 - 400
    expected = three_nn(*backend.put(xyz[:, :3].float() + 1, xyz.float()))
    targets = (xyz[:, :3].float() + 1).double()
    assert_identical(three_nn(*backend.put(targets, xyz)), expected)


ROWS = torch.arange(64)


@pytest.mark.parametrize(
    ("spoiled", "value"),
    [
        pytest.param(ROWS < 60, torch.nan, id="mostly NaN"),
        pytest.param(ROWS % 3 != 1, torch.inf, id="mostly infinite"),
        pytest.param(ROWS > 0, 0, id="one point and zeros"),
        pytest.param(ROWS < 61, -1, id="padding first"),
        pytest.param(ROWS % 2 == 0, 1e9, id="every other row masked"),
        pytest.param(ROWS % 8 != 3, -999, id="most rows masked"),
        pytest.param(ROWS < 20, ROWS[:, None] * 1e5, id="outliers"),
        pytest.param(ROWS > 3, (ROWS[:, None] + 1) * 1e20, id="mostly corrupt"),
    ],
)
def test_other_rows_do_not_move_the_origin(backend, spoiled, value):
    xyz, centres = torch.where(spoiled[:, None], value, local(64) + PLACES), local(2) + PLACES
    distances, indices = three_nn(*backend.put(centres, xyz))
    expected = nearest.three_nn(centres, xyz)
    assert_identical((distances[..., 0], indices[..., 0]), [each[..., 0] for each in expected])


def test_of_two_points_the_far_one_is_the_outlier(backend):
    xyz = torch.tensor([[[0.25, 0, 0], [1e9, -1e9, 0]]], dtype=torch.float64)
    assert three_nn(*backend.put(torch.zeros(1, 1, 3), xyz))[0][0, 0, 0] == 0.25


def test_either_side_alone_may_be_float64(backend):
    coarse, fine = (local(9) * 4 + PLACES).float(), local(9) * 4 + PLACES
    assert_like_references(backend, coarse, fine)
    assert_like_references(backend, fine, coarse)


@pytest.mark.parametrize(("batches", "points", "centres"), [(0, 4, 2), (2, 0, 2), (2, 4, 0)])
def test_empty_input(backend, batches, points, centres):
    assert_like_references(backend, *[(local(n) + PLACES)[:batches] for n in (points, centres)])


def stacked_clouds():
    """A cloud at each place, and between them one that is empty and one that is all NaN."""
    xyz, centres = local(20) + PLACES, local(4) + PLACES
    xyz[0, 15:], xyz[1, :2] = 0, torch.nan
    return xyz.flatten(0, 1), centres.flatten(0, 1)


def test_stacked_clouds(backend):
    counts = torch.tensor([20, 0, 2, 18]).int(), torch.tensor([3, 1, 1, 3]).int()
    arguments = 0, 0.5, 4, *stacked_clouds(), *counts
    assert_identical(ball_query(*backend.put(*arguments)), balls.stacked_ball_query(*arguments))


@pytest.mark.parametrize("bad", [[], [3, 4], [-1, 41], [2**31 - 1, 2**31 - 1]])
def test_counts_that_do_not_add_up(backend, bad):
    arguments = backend.put(*stacked_clouds(), torch.tensor(bad).int(), torch.tensor(bad).int())
    if backend.accelerated:
        assert ball_query(0, 1, 2, *arguments).shape == (8, 2)
        return
    with pytest.raises(ValueError, match="xyz_batch_cnt must"):
        ball_query(0, 1, 2, *arguments)


def test_distances_taken_in_float64(backend):
    xyz = local(30) + PLACES
    matrix = (xyz[:, :, None] - xyz[:, None]).square().sum(3)
    if backend.kind == "npu":
        matrix = matrix.float()
    picks = furthest_point_sample_with_dist(backend.put(matrix), 5)
    assert_identical(picks, sampling.furthest_point_sample(xyz, 5))


@pytest.mark.parametrize("radius", [0.4, None])
def test_modules_with_float32_features(backend, radius):
    if backend.kind == "npu":
        pytest.skip("an NPU groups no float64")
    xyz, centres, features = backend.put(local(20), local(3), torch.rand(2, 2, 20))
    places, layer = backend.put(PLACES), QueryAndGroup(radius, 4)
    expected = layer(xyz.float(), centres.float(), features)
    assert_identical(layer(xyz + places, centres + places, features), expected)
    assert_identical(GroupAll()(xyz + places, None, features)[:, :3, 0], (xyz + places).mT)


def test_the_host_does_not_wait(device_log):
    searches(local(5) + PLACES, local(2) + PLACES)
    ball_query(0, 1, 2, *stacked_clouds(), torch.tensor([20, 20]).int(), torch.tensor([4, 4]).int())
    assert device_log.launches
    assert device_log.synchronisations == []


@pytest.mark.full_size
@pytest.mark.cpu_only
def test_a_scan(scans):
    xyz = (scans.front[None, :, :3] * 1024).round() / 1024
    placed = xyz.double() + PLACES[:1]
    assert_identical(searches(placed, placed[:, ::9]), searches(xyz, xyz[:, ::9]))


@pytest.mark.integration
def test_traced_programs(backend):
    class Searches(torch.nn.Module):
        def forward(self, xyz, centres):
            return searches(xyz, centres)

    near = backend.put(local(20), local(3))
    far = [each + backend.put(PLACES) for each in near]
    exported = torch.export.export(Searches(), near).module()
    compiled = torch.compile(searches, fullgraph=True, backend="aot_eager")
    for program in (exported, compiled):
        assert_identical(program(*far), searches(*near))
