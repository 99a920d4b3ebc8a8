"""plan_splat and SplatPlan."""

import copy
import io
import pickle
from pathlib import Path

import numpy as np
import pytest
import torch
from scenes import GRID, cloud, lifted, with_gradients
from torch.utils._pytree import tree_leaves, tree_map
from torch.utils.data import DataLoader

from driving_ops.bev_pool import SplatPlan, plan_splat, splat
from driving_ops.bev_pool.plan_splat.reference import plan_ranks
from driving_ops_testing import memory
from driving_ops_testing.compare import assert_identical

# Written by the release that introduced each format, from STORED_POINTS. Never write one again.
STORED_PLANS = Path(__file__).parent / "stored_plans"
STORED_POINTS = (torch.arange(144) * 5 % 17 * 0.3 - 1.1).view(2, 2, 3, 1, 4, 3)


def cells_of(backend, points, *grid, **options):
    frustum = backend.put(torch.tensor(points).view(1, 1, -1, 1, 1, 3))
    ranks_bev, ranks_depth = plan_splat(frustum, *grid, **options).ranks()[:2]
    return dict(zip(ranks_depth.tolist(), ranks_bev.tolist(), strict=True))


def assert_same_plan(plan, expected):
    assert isinstance(plan, SplatPlan)
    assert repr(plan) == repr(expected)
    assert_identical(plan, expected)


@pytest.mark.parametrize("axis", range(3))
def test_below_the_grid(backend, axis):
    points = [[below if i == axis else 0.5 for i in range(3)] for below in (-0.9, -1.0, -0.0)]
    grid = [1, 1, 1], [0, 0, 0, 2, 2, 2]
    assert cells_of(backend, points, *grid) == {2: 0}
    assert cells_of(backend, points, *grid, rounding="trunc") == {0: 0, 2: 0}


@pytest.mark.parametrize("rounding", ["floor", "trunc"])
def test_far_and_non_finite_points_are_dropped(backend, rounding):
    xs = [76.8, torch.nan, torch.inf, -torch.inf, 1e30, -1e30, 76.7]
    grid = [0.32, 1, 1], [-76.8, 0, 0, 76.8, 1, 1]
    assert cells_of(backend, [[x, 0, 0] for x in xs], *grid, rounding=rounding) == {6: 479}


@pytest.mark.parametrize("rounding", ["floor", "trunc"])
def test_a_point_just_below_max_is_in_the_last_cell(backend, rounding):
    points = [[76.799995, 0, 0], [0.1, 0, 0.99999994], [0.1, 0, 1]]
    grid = [0.32, 1, 4], [-76.8, 0, -3, 76.8, 1, 1]
    assert cells_of(backend, points, *grid, rounding=rounding) == {0: 479, 1: 240}


@pytest.mark.parametrize(("batch", "width"), [(27, 200), (1, 671_000)])
def test_cells_past_2_to_the_24_stay_apart(backend, batch, width):
    points = torch.tensor([[width - 0.5 - x, 199.5, 15.5] for x in (0, 3, 1, 2)])
    points, grid = points.expand(batch, 1, 1, 1, 4, 3), ([1, 1, 1], [0, 0, 0, width, 200, 16])
    ranks = plan_splat(backend.put(points), *grid).ranks()
    assert len(ranks[0].unique()) == 4 * batch
    assert_identical(ranks, plan_ranks(points, *grid))


@pytest.mark.full_size
@pytest.mark.parametrize("rounding", ["floor", "trunc"])
@pytest.mark.parametrize("size", [[0.8, 0.8, 20], [0.05, 0.05, 0.5]])
def test_camera_rig(backend, scans, rounding, size):
    points = torch.cat([scans.frustum(7, 21, 59), scans.frustum(7, 21, 59) + 0.3])
    grid = size, [-51.2, -51.2, -10, 51.2, 51.2, 10]
    plan = plan_splat(backend.put(points), *grid, rounding=rounding)
    assert_identical(plan.ranks(), plan_ranks(points, *grid, rounding))


@pytest.mark.parametrize("form", [tuple, np.array, torch.tensor])
def test_grid_in_any_form(backend, form):
    points = cloud(2, 1, 3, 2, 3).half()
    plan = plan_splat(backend.put(points), *map(form, GRID))
    assert_identical(plan.ranks(), plan_ranks(points, *GRID))


def test_every_backend_pads_a_plan_alike(backend):
    points = torch.tensor([[2.5, 0, 0], [9, 0, 0], [0, 0, 0], [2, 0, 0]]).view(1, 1, 2, 1, 2, 3)
    plan = plan_splat(backend.put(points), [1, 1, 1], [0, 0, 0, 3, 1, 1])
    expected = [[2, -1, 0, 2], [2, 0, 3, -1], [0, 0, 1, -1], [0, 2, 3], [0, 1, 3, 3]]
    assert [table.flatten().tolist() for table in tree_leaves(plan)] == expected


def test_cat_is_the_plan_of_the_joined_points(backend):
    points = backend.put(cloud(4, 2, 3, 1, 3))
    parts = (plan_splat(part, *GRID) for part in points.split([1, 0, 3]))
    assert_same_plan(SplatPlan.cat(parts), plan_splat(points, *GRID))


def test_cat_refuses_what_does_not_join():
    plan = plan_splat(cloud(1, 2, 3, 1, 3), *GRID)
    unlike = (
        plan_splat(cloud(1, 2, 4, 1, 3), *GRID),
        plan_splat(cloud(1, 2, 3, 1, 3), [1] * 3, GRID[1]),
    )
    for other in (*unlike, plan.to("meta")):
        with pytest.raises(ValueError, match=r"plans\[1\] must have the frustum shape, grid and"):
            SplatPlan.cat([plan, other])
    with pytest.raises(ValueError, match="at least one"):
        SplatPlan.cat([])
    with pytest.raises(TypeError, match="plans must be a list of SplatPlans, got SplatPlan"):
        SplatPlan.cat(plan)
    with pytest.raises(TypeError, match=r"plans\[1\] must be a SplatPlan, got str"):
        SplatPlan.cat([plan, "plan"])
    huge = plan_splat(cloud(1, 1, 1, 1, 1), [1] * 3, [0, 0, 0, 1024, 1024, 1024])
    with pytest.raises(ValueError, match=r"at most 2\^31 - 1"):
        SplatPlan.cat([huge, huge])


def _through_torch_save(plan):
    stored = io.BytesIO()
    torch.save({"plan": plan}, stored)
    return torch.load(io.BytesIO(stored.getvalue()), weights_only=True)["plan"]


@pytest.mark.parametrize(
    "carry",
    [
        copy.deepcopy,
        _through_torch_save,
        lambda plan: pickle.loads(pickle.dumps(plan)),
        lambda plan: tree_map(torch.clone, plan),
    ],
)
def test_survives(backend, carry):
    plan = plan_splat(cloud(2, 1, 3, 2, 3), *GRID).to(backend.device)
    assert_same_plan(carry(plan), plan)


def test_to_and_repr():
    plan = plan_splat(cloud(2, 1, 3, 2, 3), *GRID)
    assert (
        repr(plan.to("meta")) == "SplatPlan(frustum=(2, 1, 3, 2, 3), grid=(2, 3, 5), device='meta')"
    )
    with pytest.raises(TypeError, match="device must be a device, got dtype"):
        plan.to(torch.float16)


def test_every_stored_format_still_loads(backend):
    fresh = plan_splat(backend.put(STORED_POINTS), *GRID)
    lift = backend.put(lifted(STORED_POINTS.shape[:5], 3))
    for number in range(1, fresh.__getstate__()["format"] + 1):
        plan = torch.load(STORED_PLANS / f"format_{number}.pt", weights_only=True).to(
            backend.device
        )
        assert_identical(plan.ranks(), plan_ranks(STORED_POINTS, *GRID))
        assert_identical(with_gradients(splat, *lift, plan), with_gradients(splat, *lift, fresh))


def test_a_later_format_is_refused():
    state = plan_splat(STORED_POINTS, *GRID).__getstate__() | {"format": 99}
    with pytest.raises(ValueError, match="got 99: upgrade"):
        SplatPlan.__new__(SplatPlan).__setstate__(state)


@pytest.mark.cpu_only
@pytest.mark.integration
@pytest.mark.filterwarnings("ignore:.*use of fork")
def test_collates_in_workers():
    points = cloud(4, 2, 3, 1, 3)
    plans = [plan_splat(sample, *GRID) for sample in points.split(1)]
    loader = DataLoader(plans, 2, num_workers=1, collate_fn=SplatPlan.cat, timeout=120)
    for batch, expected in zip(loader, points.split(2), strict=True):
        assert_same_plan(batch, plan_splat(expected, *GRID))


@pytest.mark.cpu_only
@pytest.mark.memory
def test_memory_does_not_follow_the_grid():
    points, grid = torch.rand(1, 1, 10, 10, 10, 3) * 1000, ([1, 1, 1], [0, 0, 0, 1290, 1290, 1290])
    assert memory.peak_extra_bytes(lambda: plan_splat(points, *grid).ranks()) < 8e6


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"points": torch.zeros(5, 3)}, ValueError, r"\[B, N, depths, h, w, 3\], got \[5, 3\]"),
        ({"points": STORED_POINTS.int()}, TypeError, "points must be float32"),
        ({"voxel_size": [1, 0, 1]}, ValueError, "voxel_size must be 3 positive"),
        ({"point_cloud_range": [0, 0, 0, 1, 1, 0]}, ValueError, "point_cloud_range .* min < max"),
        ({"voxel_size": [0.004] * 3}, ValueError, r"at most 2\^31 - 1"),
        ({"voxel_size": [1, 2, 2.5]}, ValueError, r"voxel_size must .* for z .* 3 or 1.5 fits"),
        ({"rounding": "round"}, ValueError, "rounding must be one of"),
    ],
)
def test_errors_name_their_cause(backend, change, error, message):
    good = {"points": STORED_POINTS, "voxel_size": GRID[0], "point_cloud_range": GRID[1]}
    with pytest.raises(error, match=message):
        plan_splat(**backend.put(good | change))


def _reloaded(state):
    plan = SplatPlan.__new__(SplatPlan)
    plan.__setstate__(state)
    return plan


@pytest.mark.parametrize(
    "name", ["point_cells", "ranks_depth", "ranks_feat", "interval_cells", "interval_offsets"]
)
@pytest.mark.parametrize(
    "damage",
    [lambda t: t.roll(1), lambda t: t + 1, lambda t: t[:-1], lambda t: t.long(), lambda t: None],
)
def test_a_stored_plan_whose_tables_disagree_is_refused(name, damage):
    state = plan_splat(STORED_POINTS, *GRID).__getstate__()
    with pytest.raises(ValueError, match="stored SplatPlan is damaged"):
        _reloaded(state | {name: damage(state[name])})


@pytest.mark.parametrize("grid", [(1, 3, 5), (2, 3, 6), (3, 5), (2, -3, -5)])
def test_a_stored_plan_with_another_grid_is_refused(grid):
    with pytest.raises(ValueError, match="stored SplatPlan is damaged"):
        _reloaded(plan_splat(STORED_POINTS, *GRID).__getstate__() | {"grid": grid})


def test_loads_from_torchs_legacy_format_and_onto_meta(tmp_path):
    plan = plan_splat(STORED_POINTS, *GRID)
    torch.save(plan, tmp_path / "plan.pt", _use_new_zipfile_serialization=False)
    assert_same_plan(torch.load(tmp_path / "plan.pt"), plan)
    assert repr(torch.load(STORED_PLANS / "format_1.pt", "meta")) == repr(plan.to("meta"))


@pytest.mark.parametrize("compiled", [False, pytest.param(True, marks=pytest.mark.integration)])
def test_a_plan_from_inference_mode_trains(backend, compiled):
    points, *lift = backend.put(STORED_POINTS, *lifted(STORED_POINTS.shape[:5], 3))
    expected = with_gradients(splat, *lift, plan_splat(points, *GRID))
    with torch.inference_mode():
        plan = plan_splat(points, *GRID)
        plans = plan, SplatPlan.cat([plan]), _through_torch_save(plan)
    pool = torch.compile(splat, fullgraph=True, backend="aot_eager") if compiled else splat
    for plan in plans:
        assert_identical(with_gradients(pool, *lift, plan), expected)


def _moved(points, shift):
    """float64 `points` and the range of GRID, both moved by `shift`."""
    shift = torch.tensor(shift, dtype=torch.float64)
    return points.double() + shift, (torch.tensor(GRID[1]).view(2, 3) + shift).flatten().tolist()


@pytest.mark.filterwarnings("error:.*cannot resolve")
@pytest.mark.parametrize("rounding", ["floor", "trunc"])
def test_float64_points_in_map_coordinates(backend, rounding):
    if backend.kind == "npu":
        pytest.skip("an NPU has no float64")
    near = (cloud(2, 1, 3, 4, 5) * 8).floor() / 8 + 1 / 16  # clear of the cells' borders
    points, bounds = _moved(near, [500_123.37, -5_400_000.21, 2_310.4])
    near[0, 0, 0, 0, 0] = torch.tensor(GRID[1][3:]) - 0.1
    points[0, 0, 0, 0, 0] = torch.tensor(bounds[3:], dtype=torch.float64) - 1e-8
    expected = plan_ranks(near, *GRID, rounding)
    plan = plan_splat(backend.put(points), GRID[0], bounds, rounding=rounding)
    assert_identical(plan.ranks(), expected)
    assert_identical(plan_ranks(points, GRID[0], bounds, rounding), expected)


def test_float32_points_in_map_coordinates_get_their_cells_and_a_warning(backend):
    points, bounds = _moved(cloud(2, 1, 3, 4, 5), [0, 5_400_000.21, 0])
    points = points.float()
    with pytest.warns(UserWarning, match="points of torch.float32 cannot resolve .* Recentre"):
        plan = plan_splat(backend.put(points), GRID[0], bounds)
    near = points.double() - torch.tensor([0, 5_400_000.21, 0], dtype=torch.float64)
    assert_identical(plan.ranks(), plan_ranks(near, *GRID))
