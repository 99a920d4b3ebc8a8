"""The maps' plans, and what the host issues and waits for on an accelerator."""

import pytest
import torch
from scenes import random_sites

from driving_ops.sparse_conv import conv_map, submanifold_map
from driving_ops.sparse_conv._runtime.accelerator.device import device_limits
from driving_ops.sparse_conv._runtime.accelerator.lanes import tile_lanes
from driving_ops.sparse_conv.neighbours.tiling import hash_bits, tile_merge
from driving_ops_testing import tiling
from driving_ops_testing.chips import CHIPS

GRID = (4, 5, 6)
COUNTS = 1, 2, 511, 512, 513, 17_238, 2**31 - 1


def same_sites(coors):
    return submanifold_map(coors, GRID, (1, 1, 3)).coors


def fewer_sites(coors):
    return conv_map(coors, GRID, (1, 1, 3), 2, 1).coors


@pytest.mark.parametrize(
    "chip", [chip for chip in CHIPS if chip.kind == "npu"], ids=lambda chip: chip.name
)
def test_a_merge_covers_each_tap_and_site_once(chip):
    for count in COUNTS:
        plan = tile_merge(27, count, count, chip)
        tiling.assert_covers_once(plan.split, chip)
        tiling.assert_tiles_cover(count, plan.strip, plan.strips)
        assert plan.split.tasks == 27 * plan.strips
        assert plan.strip % plan.lanes == 0
        assert count <= 2**plan.search_steps < 2 * count


def test_a_hash_table_stays_sparse_and_follows_the_sites():
    for count in COUNTS:
        assert 4 * count < 2 ** hash_bits(count) <= 8 * count


def test_neighbours_are_found_as_planned(device_log):
    coors = random_sites(600, GRID, 9)
    same_sites(coors)
    limits = device_limits(coors.device)
    if limits.kind == "npu":
        plan = tile_merge(3, 600, 600, limits)
        sizes = {"LANES": plan.lanes, "BLOCK": plan.block, "STRIP": plan.strip}
        tiling.assert_launched(device_log.launches[-1], plan.split, **sizes)
    else:
        plan = tile_lanes(3, 600, limits)
        tiling.assert_launched(device_log.launches[-2], plan.split, LANES=plan.lanes)


@pytest.mark.parametrize("build", [same_sites, fewer_sites])
def test_no_sites_launch_nothing(device_log, build):
    build(torch.zeros(0, 4, dtype=torch.int32))
    assert (device_log.launches, device_log.synchronisations) == ([], [])


@pytest.mark.parametrize(("build", "waits"), [(same_sites, 0), (fewer_sites, 1)])
def test_only_a_length_costs_a_wait(device_log, build, waits):
    build(random_sites(9, GRID).long())
    assert device_log.launches
    assert len(device_log.synchronisations) == waits


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
@pytest.mark.parametrize(
    ("build", "on_cuda", "on_npu"), [(same_sites, 7, 16), (fewer_sites, 14, 36)]
)
def test_host_calls(backend, host_calls, dtype, build, on_cuda, on_npu):
    coors = random_sites(60, GRID).to(dtype).T.contiguous().T
    narrowing = 2 * (dtype == torch.int64)
    host_calls(build, coors).assert_within(
        on_cuda if backend.kind == "cuda" else on_npu + narrowing
    )
