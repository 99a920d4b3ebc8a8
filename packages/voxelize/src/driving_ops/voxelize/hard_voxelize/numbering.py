"""Gives each point its voxel and its slot there, on CUDA and the NPU.

The first point of a cell opens its voxel, and counting those points in input order numbers the
voxels. A hash table finds them where `plan_hash` allows, and otherwise a stable sort by cell.
"""

import math
from itertools import accumulate
from typing import NamedTuple

import torch
from torch import Tensor

from .._runtime.accelerator.device import device_limits
from .._runtime.accelerator.lanes import launch_lanes
from .._runtime.accelerator.sorting import prefix_sum, sort_keys
from ..dynamic_voxelize.accelerator import cell_arguments, locate
from . import cloud_kernels, hash_kernels, sort_kernels
from .function import HardVoxelize, Results
from .tiling import HashTable, plan_hash


class _Numbering(NamedTuple):
    """The arguments from which `voxel_number` numbers a voxel. A lone cloud has no offsets."""

    arrivals: Tensor  # [N + 1] how many voxels are opened before each point
    opened_before: Tensor | None  # [B + 1] how many are opened before each cloud
    voxel_offsets: Tensor | None  # [B + 1] how many of those are kept
    max_voxels: int

    def read_total(self) -> int:
        """The number of voxels kept. This waits for the device."""
        if self.voxel_offsets is None:
            return min(int(self.arrivals[-1]), self.max_voxels)
        return int(self.voxel_offsets[-1])


def number_voxels(call: HardVoxelize) -> Results:
    """The op's results, with the voxels' features still to be written. There must be a point."""
    points, volume = call.points, math.prod(call.cells())
    keys = points.new_empty(len(points), dtype=torch.int32 if volume < 2**31 else torch.int64)
    locate(keys, points, call)
    point_offsets, cloud_count = None, 1
    if call.cloud_sizes is not None:
        on_host = torch.tensor([0, *accumulate(call.cloud_sizes)], dtype=torch.int32, device="cpu")
        point_offsets = on_host.to(points.device, non_blocking=True)
        cloud_count = len(call.cloud_sizes)
    limits = device_limits(points.device)
    if table := plan_hash(len(points), cloud_count * volume, call.max_points, limits):
        return _by_hashing(call, keys, point_offsets, cloud_count, table)
    return _by_sorting(call, keys, point_offsets)


def _by_hashing(
    call: HardVoxelize,
    keys: Tensor,
    point_offsets: Tensor | None,
    cloud_count: int,
    plan: HashTable,
) -> Results:
    size, slots = len(keys), call.max_points
    most_voxels, table_words = min(cloud_count * call.max_voxels, size), 2 << plan.bits
    # One fill empties both: an int64 entry of the table is two int32 words.
    blank = keys.new_full(
        (table_words + slots * most_voxels,), hash_kernels.NO_POINT.value, dtype=torch.int32
    )
    table, members = blank[:table_words].view(torch.int64), blank[table_words:]
    clouds = _find_clouds(size, None, point_offsets)
    hashing = {
        "table": table,
        "keys": keys,
        "clouds": clouds,
        "volume": math.prod(call.cells()),
        "table_bits": plan.bits,
        "point_bits": plan.point_bits,
    }
    launch_lanes(hash_kernels.insert_kernel, size, **hashing)

    openers, opens = blank.new_empty(size), blank.new_empty(size + 1)
    launch_lanes(hash_kernels.look_up_kernel, size, openers=openers, opens=opens, **hashing)
    numbering = _count_voxels(call, opens.cumsum_(0, dtype=torch.int32), point_offsets)
    places = call.allocate_places()
    launch_lanes(
        hash_kernels.queue_kernel,
        size,
        members=members,
        places=places,
        openers=openers,
        clouds=clouds,
        **numbering._asdict(),
        slots=slots,
        most_voxels=most_voxels,
    )
    voxels, coors, counts = call.allocate_voxels(numbering.read_total())
    launch_lanes(
        hash_kernels.collect_kernel,
        len(counts),
        coors=coors,
        counts=counts,
        places=places,
        members=members,
        keys=keys,
        clouds=clouds,
        point_count=size,
        slots=slots,
        most_voxels=most_voxels,
        **cell_arguments(call),
    )
    return voxels, coors, counts, places


def _by_sorting(call: HardVoxelize, keys: Tensor, point_offsets: Tensor | None) -> Results:
    size = len(keys)
    keys, order = sort_keys(keys, math.prod(call.cells()), narrow=False)
    clouds = _find_clouds(size, order, point_offsets)
    slots, opens = (keys.new_empty(size, dtype=torch.int32) for _ in range(2))
    last_slot = min(call.max_points, size) - 1
    launch_lanes(
        sort_kernels.slot_kernel,
        size,
        slots=slots,
        opens=opens,
        keys=keys,
        order=order,
        clouds=clouds,
        point_offsets=point_offsets,
        last_slot=last_slot,
        search_steps=(last_slot + 1).bit_length(),
    )
    numbering = _count_voxels(call, prefix_sum(opens), point_offsets)
    voxels, coors, counts = call.allocate_voxels(numbering.read_total())
    places, ends = call.allocate_places(), torch.empty_like(counts)
    launch_lanes(
        sort_kernels.assign_kernel,
        size,
        places=places,
        ends=ends,
        slots=slots,
        order=order,
        clouds=clouds,
        **numbering._asdict(),
    )
    launch_lanes(
        sort_kernels.describe_kernel,
        len(counts),
        coors=coors,
        counts=counts,
        ends=ends,
        slots=slots,
        keys=keys,
        clouds=clouds,
        **cell_arguments(call),
    )
    return voxels, coors, counts, places


def _find_clouds(size: int, order: Tensor | None, point_offsets: Tensor | None) -> Tensor | None:
    """The cloud of each point, taken in `order` if given; None for a lone cloud."""
    if point_offsets is None:
        return None
    clouds, cloud_count = point_offsets.new_empty(size), len(point_offsets) - 1
    launch_lanes(
        cloud_kernels.cloud_kernel,
        size,
        clouds=clouds,
        order=order,
        point_offsets=point_offsets,
        cloud_count=cloud_count,
    )
    return clouds


def _count_voxels(call: HardVoxelize, arrivals: Tensor, point_offsets: Tensor | None) -> _Numbering:
    max_voxels = min(call.max_voxels, len(call.points))
    if point_offsets is None:
        return _Numbering(arrivals, None, None, max_voxels)
    opened_before = arrivals.index_select(0, point_offsets)
    kept = (opened_before[1:] - opened_before[:-1]).clamp(max=max_voxels)
    return _Numbering(arrivals, opened_before, prefix_sum(kept), max_voxels)
