"""What pooling computes."""

import copy
import math
import pickle

import numpy as np
import pytest
import torch
from comparisons import check_pooling, pool_and_gradient
from scenes import clear_of_borders, scene

from driving_ops.roiaware_pool3d import RoIAwarePool3d, roiaware_pool3d
from driving_ops.roiaware_pool3d.roiaware_pool3d import tiling
from driving_ops_testing.compare import assert_close, assert_identical

UNIT_BOX = torch.tensor([[0.5, 0.5, 0, 1, 1, 1, 0]])
FURTHER_CHANNELS = [pytest.param(count, marks=pytest.mark.full_size) for count in (8, 23, 33, 64)]
both_modes = pytest.mark.parametrize("mode", ["max", "avg"])


def in_one_cell(*values):
    return UNIT_BOX, torch.full((len(values), 3), 0.5), torch.tensor(values)[:, None]


def test_cells_follow_the_axes_of_the_box(backend):
    rois = torch.tensor([[10, 20, -1, 4, 3, 2, math.pi / 2]])
    # The box's x points along the world's y, and its y against the world's x.
    pts = torch.tensor([[11.0, 21.5, 0.5]])
    pooled, _ = pool_and_gradient(backend, rois, pts, torch.tensor([[7.0]]), (4, 3, 2), 128, "max")
    assert pooled.nonzero().tolist() == [[0, 3, 0, 1, 0]]


def test_points_on_the_bottom_and_top_faces_are_in_the_outer_cells(backend):
    pts = torch.tensor([[0.5, 0.5, 0], [0.5, 0.5, 1]])
    features = torch.tensor([[1.0], [2.0]])
    pooled, _ = pool_and_gradient(backend, UNIT_BOX, pts, features, (1, 1, 3), 128, "avg")
    assert pooled.flatten().tolist() == [1, 0, 2]


def test_yaw_turns_counter_clockwise(backend):
    rois = torch.tensor([[0, 0, 0, 4, 1, 1, math.pi / 6]])
    x, y = 1.8 * math.cos(math.pi / 6), 1.8 * math.sin(math.pi / 6)
    pts = torch.tensor([[x, y, 0.5], [x, -y, 0.5]])
    pooled, _ = pool_and_gradient(backend, rois, pts, torch.eye(2), 1, 128, "max")
    assert pooled.flatten().tolist() == [1, 0]


@pytest.mark.parametrize("axis", range(3))
def test_no_cell_wraps_at_256_and_very_negative_features_survive(backend, axis):
    out_size = [300 if other == axis else 1 for other in range(3)]
    pts = torch.full((3, 3), 0.5)
    pts[:, axis] = torch.tensor([0.5, 256.5, 299.5]) / 300
    features = torch.full((3, 1), -1e30)
    pooled, _ = pool_and_gradient(backend, UNIT_BOX, pts, features, out_size, 128, "max")
    assert pooled.flatten().nonzero().flatten().tolist() == [0, 256, 299]
    assert_identical(pooled[pooled != 0], features[:, 0])


@pytest.mark.parametrize(
    ("values", "limit", "mode", "result", "gradient"),
    [
        ((1.0, 3.0, 9.0), 3, "max", 3, [0, 1, 0]),
        ((1.0, 3.0, 9.0), 3, "avg", 2, [0.5, 0.5, 0]),
        ((1.0, 3.0, 9.0), 2, 1, 1, [1, 0, 0]),
        ((1.0, 3.0, 9.0), 2**62, 0, 9, [0, 0, 1]),
        ((1.0, 3.0, math.nan), 3, "avg", 2, [0.5, 0.5, 0]),
        ((0.0, 0.0, 0.0), 128, "max", 0, [1, 0, 0]),
        ((1.0, 5.0, 5.0), 128, "max", 5, [0, 1, 0]),
        ((-math.inf, -math.inf), 128, "max", -math.inf, [1, 0]),
        ((math.inf, math.nan, 2.0, math.nan), 128, "max", math.nan, [0, 1, 0, 0]),
    ],
)
def test_caps_ties_and_nan(backend, values, limit, mode, result, gradient):
    pooled, grad = pool_and_gradient(backend, *in_one_cell(*values), 1, limit, mode)
    assert_identical(pooled.flatten(), torch.tensor([result]).float())
    assert grad.flatten().tolist() == gradient


@both_modes
def test_gradients_of_empty_cells_and_losing_points_go_nowhere(backend, mode):
    grad = torch.tensor([math.nan, math.inf]).view(1, 2, 1, 1, 1)
    inputs = in_one_cell(2.0, 1.0, 3.0)
    _, grad_features = pool_and_gradient(backend, *inputs, (2, 1, 1), 3, mode, grad=grad)
    assert grad_features.flatten().tolist() == [math.inf, 0 if mode == "max" else math.inf, 0]


@pytest.mark.parametrize("half", [torch.float16, torch.bfloat16])
def test_half_types_are_summed_in_float32(backend, half):
    count = 300 if backend.interpreted else 4096
    rois, pts, ones = in_one_cell(*[1.0] * count)
    assert roiaware_pool3d(*backend.put(rois, pts, ones.to(half)), 1, 10**6, "avg").item() == 1
    # In the half type, adding 1 to the first RoI's gradient would change nothing.
    shares = torch.tensor([2 / torch.finfo(half).eps] + [1] * (2 if backend.interpreted else count))
    inputs = rois.expand(len(shares), 7), pts[:1], ones[:1].to(half), 1, 128, "avg"
    _, grad = pool_and_gradient(backend, *inputs, grad=shares.to(half).view(-1, 1, 1, 1, 1))
    assert grad.item() == shares.sum()


@both_modes
@pytest.mark.parametrize("channels", [1, 139, *FURTHER_CHANNELS])
def test_channel_counts(backend, mode, channels, dtype):
    check_pooling(backend, *scene(2, 20, channels, (2, 1, 2), dtype), (2, 1, 2), 4, mode)


@both_modes
@pytest.mark.parametrize("z_origin", ["bottom", "center"])
def test_sizes_across_tile_borders(backend, mode, z_origin):
    rois, points = (33, 65) if backend.interpreted else (70, 2600)
    inputs = scene(rois, points, 3, (1, 2, 1))
    assert check_pooling(backend, *inputs, (1, 2, 1), 4, mode, z_origin=z_origin).any()


@pytest.mark.full_size
@pytest.mark.parametrize(("mode", "shuffled"), [("max", False), ("avg", True)])
def test_scans(backend, scans, mode, shuffled):
    rois, out_size = scans.proposals(32), (14, 14, 14)
    pts = clear_of_borders(rois, scans.front[:, :3], out_size)
    pts = pts[torch.randperm(len(pts))] if shuffled else pts
    features = torch.randn(len(pts), 4)
    pooled = check_pooling(backend, rois, pts, features, out_size, 6, mode)
    assert pooled.count_nonzero() > 1000


@pytest.mark.full_size
@both_modes
def test_many_rois_that_keep_every_point(backend, mode):
    rois, count = 70, 2**16 + 5
    features = torch.rand(count, 2)
    grad = torch.arange(rois).float().view(-1, 1, 1, 1, 1).expand(-1, 1, 1, 1, 2)
    inputs = UNIT_BOX.expand(rois, 7), torch.full((count, 3), 0.5), features
    actual = pool_and_gradient(backend, *inputs, 1, 10**6, mode, grad=grad)
    exact = features.double().requires_grad_()
    expected = (exact.max(0).values if mode == "max" else exact.mean(0)).expand(grad.shape)
    expected.backward(grad.double())
    assert_close(actual[0], expected, terms=count, scale=1 / count)
    assert_close(actual[1], exact.grad, terms=rois, scale=0)


@pytest.mark.accelerator_only
@both_modes
def test_rois_in_several_chunks(backend, mode, monkeypatch):
    monkeypatch.setattr(tiling, "_CHUNK_PAIRS", 60)
    check_pooling(backend, *scene(5, 30, 3, (2, 1, 1)), (2, 1, 1), 4, mode)


@pytest.mark.accelerator_only
@both_modes
@pytest.mark.parametrize("limit", [5, 200, 1000])
def test_cells_that_span_parts_of_the_cloud(backend, mode, limit, monkeypatch):
    monkeypatch.setattr(tiling, "_SHORTEST_PART", 256)
    rois = torch.cat([UNIT_BOX, UNIT_BOX + torch.eye(7)[0] / 4])
    pts = torch.full((650, 3), 0.5)
    pts[:, 0] = torch.tensor([0.1, 0.6, 0.6, 0.6, 1.1, 2])[torch.randint(6, (650,))]
    check_pooling(backend, rois, pts, torch.randn(650, 3), (2, 1, 1), limit, mode)


@pytest.mark.full_size
@pytest.mark.slow
@both_modes
def test_cells_past_2_to_the_24(backend, mode):
    out_size, wanted = (260, 256, 256), torch.tensor([[259, 255, 253], [259, 255, 254]] * 2)
    pts, features = (wanted + 0.5) / torch.tensor(out_size), torch.tensor([[1.0], [2], [3], [4]])
    pooled, grad = pool_and_gradient(backend, UNIT_BOX, pts, features, out_size, 128, mode)
    assert pooled.nonzero()[:, 1:4].tolist() == wanted[:2].tolist()
    assert pooled[pooled != 0].tolist() == ([3, 4] if mode == "max" else [2, 3])
    assert grad.flatten().tolist() == ([0, 0, 1, 1] if mode == "max" else [0.5] * 4)


@both_modes
def test_gradient_in_a_convolutions_layout(backend, mode):
    inputs = *scene(2, 30, 11, (2, 3, 2)), (2, 3, 2), 128, mode
    grad = torch.randn(2, 11, 2, 3, 2).permute(0, 2, 3, 4, 1)
    assert_identical(
        pool_and_gradient(backend, *inputs, grad=grad),
        pool_and_gradient(backend, *inputs, grad=grad.contiguous()),
    )


@both_modes
@pytest.mark.parametrize("sizes", [(0, 9, 3), (2, 0, 3), (2, 9, 0), (0, 0, 0)])
def test_empty_input(backend, mode, sizes):
    rois, points, channels = sizes
    actual = pool_and_gradient(backend, *scene(*sizes, (2, 3, 1)), (2, 3, 1), 128, mode)
    assert_identical(actual, (torch.zeros(rois, 2, 3, 1, channels), torch.zeros(points, channels)))


def test_geometry_gets_no_gradient(backend):
    rois, pts, features = (x.requires_grad_() for x in backend.put(*scene(2, 9, 2, (1, 1, 1))))
    roiaware_pool3d(rois, pts, features, 1, 128, "avg").sum().backward()
    assert (rois.grad, pts.grad) == (None, None)


def test_float64_geometry_near_zero_gives_float32_cells(backend):
    if backend.kind == "npu":
        pytest.skip("an NPU has no float64")
    pts = torch.tensor([[0.5 - 1e-12, 0.5, 0.5]], dtype=torch.float64)
    pooled, _ = pool_and_gradient(
        backend, UNIT_BOX.double(), pts, torch.ones(1, 1), (2, 1, 1), 9, 0
    )
    assert pooled.flatten().tolist() == [0, 1]


@pytest.mark.parametrize(
    "settings",
    [
        (np.int64(2), np.int32(3), np.int64(1)),
        (torch.tensor(2), torch.tensor(3), torch.tensor(1)),
        (np.array([2, 2, 2]), 3, 1),
        (torch.tensor([2, 2, 2]), 3, "avg"),
        (torch.Size([2, 2, 2]), 3, "avg"),
    ],
)
def test_settings_as_users_hold_them(backend, settings):
    inputs = backend.put(*scene(1, 12, 2, (2, 2, 2)))
    expected = roiaware_pool3d(*inputs, 2, 3, "avg")
    assert_identical(roiaware_pool3d(*inputs, *settings), expected)
    assert_identical(RoIAwarePool3d(*settings)(*inputs), expected)


@pytest.mark.integration
def test_compiles_with_an_out_size_that_changes(backend):
    inputs = backend.put(*scene(1, 12, 2, (2, 2, 2)))
    compiled = torch.compile(roiaware_pool3d, fullgraph=True, backend="aot_eager")
    for size in (2, 3):
        assert_identical(compiled(*inputs, size, 3, 0), roiaware_pool3d(*inputs, size, 3, 0))


def test_module_copies_and_describes_itself():
    module = RoIAwarePool3d(np.int64(4), mode=1, z_origin="center")
    text = (
        "RoIAwarePool3d(out_size=(4, 4, 4), max_pts_per_voxel=128, mode='avg', z_origin='center')"
    )
    for same in (module, copy.deepcopy(module), pickle.loads(pickle.dumps(module))):
        assert repr(same) == text
    assert not module.state_dict()
