import pytest
import torch
from clouds import KINDS, on_x_axis

from driving_ops.group_points import ball_query, grouping_operation
from driving_ops.group_points.ball_query.reference import stacked_ball_query
from driving_ops.group_points.group_points.reference import stacked_group_points
from driving_ops_testing.compare import assert_close, assert_identical


def counts(*lists):
    return [torch.tensor(values, dtype=torch.int64) for values in lists]


def assert_balls_like_reference(backend, *arguments):
    assert_identical(ball_query(*backend.put(*arguments)), stacked_ball_query(*arguments))


def assert_groups_like_reference(backend, features, *indexing, terms=64):
    leaf, wide = backend.put(features.requires_grad_()), features.detach().double().requires_grad_()
    result = grouping_operation(leaf, *backend.put(*indexing))
    expected = stacked_group_points(wide, *indexing)
    assert_identical(result, expected.to(features.dtype))
    grad = torch.randn(result.shape).to(features.dtype)
    assert_close(
        torch.autograd.grad(result, leaf, backend.put(grad)),
        torch.autograd.grad(expected, wide, grad.double()),
        terms,
    )


def test_a_ball_looks_only_in_its_own_cloud(backend):
    arguments = on_x_axis(5, 0.2, 0.4)[0], torch.zeros(2, 3), *counts([0, 3], [1, 1])
    assert ball_query(0, 1, 2, *backend.put(arguments)).tolist() == [[-1, 0], [1, 2]]


def test_balls_count_from_their_cloud_and_mark_only_empty_rows(backend):
    xyz, centres = on_x_axis(0, 7, 9, 0)[0], on_x_axis(0, 0, 4, torch.nan)[0]
    found = ball_query(0, 1, 3, *backend.put(xyz, centres, *counts([2, 2], [1, 3])))
    assert found.tolist() == [[0, 0, 0], [1, 1, 1], [-1, 0, 0], [-1, 0, 0]]


@pytest.mark.parametrize("kind", KINDS)
def test_balls_in_awkward_clouds(backend, kind):
    scale = 1 if backend.interpreted else 16
    sizes, centres = counts([70, 0, 1, 9, 60], [3, 2, 1, 0, 4])
    xyz = kind(70 * scale).flatten(0, 1)
    assert_balls_like_reference(backend, 0, 0.3, 9, xyz, xyz[::14], sizes * scale, centres * scale)


def test_an_index_outside_its_cloud_reads_zero(backend):
    features = backend.put(torch.tensor([[1.0], [2], [torch.inf]], requires_grad=True))
    indices = torch.tensor([[0, 0, 0], [1, 2, 1], [-1, 1, 2**32]])
    result = grouping_operation(features, *backend.put(indices, *counts([0, 2, 1], [1, 1, 1])))
    assert result.tolist() == [[[0, 0, 0]], [[2, 0, 2]], [[0, 0, 0]]]
    result.sum().backward()
    assert features.grad.tolist() == [[0], [2], [0]]


@pytest.mark.parametrize(("channels", "samples"), [(1, 1), (3, 16), (8, 7), (9, 9), (35, 17)])
def test_groups_across_vector_borders(backend, dtype, channels, samples):
    features, indices = torch.randn(40, channels).to(dtype), torch.randint(-1, 25, (13, samples))
    assert_groups_like_reference(backend, features, indices, *counts([23, 0, 5, 12], [7, 2, 0, 4]))


@pytest.mark.full_size
def test_keypoints_of_two_scans(backend, scans):
    clouds = scans.front[::2, :3], scans.surround[::5, :3]
    keypoints = [cloud[::40] + 0.3 for cloud in clouds]
    sizes = counts([len(cloud) for cloud in clouds], [len(cloud) for cloud in keypoints])
    arguments = 0, 0.8, 16, torch.cat(clouds), torch.cat(keypoints), *sizes
    assert_balls_like_reference(backend, *arguments)
    indices = ball_query(*backend.put(*arguments)).cpu()
    assert_groups_like_reference(backend, torch.randn(sizes[0].sum(), 19), indices, *sizes)


@pytest.mark.parametrize(("points", "centres"), [([], []), ([0, 0], [1, 2]), ([2, 1], [0, 0])])
def test_empty_input(backend, points, centres):
    xyz, center_xyz = torch.rand(sum(points), 3), torch.rand(sum(centres), 3)
    found = ball_query(0, 1, 2, *backend.put(xyz, center_xyz, *counts(points, centres)))
    assert_identical(found, torch.tensor([-1, 0]).int().expand(sum(centres), 2))
    assert_groups_like_reference(backend, xyz, found.cpu(), *counts(points, centres))


@pytest.mark.parametrize(("channels", "samples"), [(0, 2), (2, 0)])
def test_no_channels_or_no_samples(backend, channels, samples):
    indices = torch.zeros(2, samples, dtype=torch.int32)
    assert_groups_like_reference(backend, torch.ones(3, channels), indices, *counts([3], [2]))


def search(backend, *sizes):
    return ball_query(0, 1, 2, *backend.put(torch.rand(4, 3), torch.rand(4, 3), *sizes))


def group(backend, *sizes):
    features = backend.put(torch.rand(4, 3, requires_grad=True))
    result = grouping_operation(features, *backend.put(torch.randint(9, (4, 2)), *sizes))
    result.sum().backward()
    return result


NAMES = {search: ("xyz", "center_xyz"), group: ("features", "indices")}


@pytest.mark.parametrize("call", [search, group])
@pytest.mark.parametrize("which", [0, 1])
@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ([1, 2], "sum to the number of rows, 4, got 3"),
        ([4, 3], "sum to the number of rows, 4, got 7"),
        ([-1, 5], r"lie in \[0, 4\], got -1 for cloud 0"),
        ([2**32 + 1, 3], rf"lie in \[0, 4\], got {2**32 + 1} for cloud 0"),
    ],
)
def test_counts_that_do_not_add_up(backend, call, which, bad, message):
    sizes = counts([2, 2], bad) if which else counts(bad, [2, 2])
    if backend.accelerated:
        # It cannot raise without waiting for the device, but must stay inside its tensors.
        assert len(call(backend, *sizes)) == 4
        return
    with pytest.raises(ValueError, match=f"^{NAMES[call][which]}_batch_cnt must {message}"):
        call(backend, *sizes)


@pytest.mark.parametrize("call", [search, group])
@pytest.mark.parametrize(
    ("second", "error", "message"),
    [
        (None, TypeError, "be a torch.Tensor, got NoneType"),
        (torch.tensor([2.0, 2]), TypeError, "be int32 or int64"),
        (torch.tensor([4]), ValueError, r"have shape \[B\] with B = 2"),
    ],
)
def test_errors(backend, call, second, error, message):
    with pytest.raises(error, match=f"{NAMES[call][1]}_batch_cnt must {message}"):
        call(backend, torch.tensor([2, 2]), second)
