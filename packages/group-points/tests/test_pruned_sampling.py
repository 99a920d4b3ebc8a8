"""CUDA samples a large cloud by tiles of nearby points, and skips those out of a pick's reach."""

import pytest
import torch
from clouds import KINDS, lattice, non_finite, outliers, padded, uniform

from driving_ops.group_points import furthest_point_sample
from driving_ops.group_points.furthest_point_sample import reference, tiling
from driving_ops_testing.compare import assert_identical

pytestmark = pytest.mark.accelerator_only


@pytest.fixture(autouse=True)
def _on_cuda(backend):
    if backend.kind != "cuda":
        pytest.skip("only CUDA prunes")


@pytest.fixture
def small_clouds_pruned(monkeypatch):
    monkeypatch.setattr(tiling, "_PRUNED_POINTS", range(1, 2**24))


def assert_like_reference(backend, xyz, count):
    picks = furthest_point_sample(backend.put(xyz), count)
    assert_identical(picks, reference.furthest_point_sample(xyz, count))


@pytest.mark.parametrize("kind", KINDS)
def test_awkward_clouds(backend, small_clouds_pruned, kind):
    points, count = (800, 12) if backend.interpreted else (20000, 600)
    assert_like_reference(backend, kind(points), count)


@pytest.mark.rare_kernel
@pytest.mark.parametrize("kind", [lattice, non_finite])
def test_points_run_out(backend, small_clouds_pruned, kind):
    assert_like_reference(backend, kind(20), 22)


def test_starts_at_the_first_finite_point(backend, small_clouds_pruned):
    xyz = uniform(300)
    xyz[0, :297], xyz[1] = torch.inf, torch.nan
    picks = furthest_point_sample(backend.put(xyz), 5).tolist()
    assert picks[0][:1] + picks[0][3:] == [297] * 3
    assert picks[1] == [0] * 5


@pytest.mark.full_size
@pytest.mark.parametrize("points", [15360, 32768, 32769, 2**16 + 1, 2**17 + 1, 2**20 + 1])
def test_each_size_of_tile(backend, points):
    assert_like_reference(backend, uniform(points), 200)


def test_host_calls(host_calls, device_log, small_clouds_pruned):
    host_calls(furthest_point_sample, torch.rand(1, 300, 3), 2).assert_within(3)
    assert device_log.launches[-1].kernel.fn.__name__ == "pruning_kernel"
    assert device_log.synchronisations == []


@pytest.mark.parametrize("kind", [outliers, padded])
def test_most_tiles_are_skipped(emulated, small_clouds_pruned, monkeypatch, kind):
    from driving_ops.group_points.furthest_point_sample import pruning_kernels

    visit, visits, tiles, count = pruning_kernels._visit, [], 24, 60
    monkeypatch.setattr(pruning_kernels, "_visit", lambda *given: visits.append(1) or visit(*given))
    floor = kind(256 * tiles)[:1] * torch.tensor([1, 1, 0.01])
    picks = furthest_point_sample(floor, count)
    assert_identical(picks, reference.furthest_point_sample(floor, count))
    assert count <= len(visits) < tiles * count / 2
