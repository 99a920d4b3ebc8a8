"""Gives each point its voxel and its slot there, on CUDA and the NPU.

The first point of a cell opens its voxel, and counting those points in input order numbers the
voxels. A hash table finds them where `plan_hash` allows, and otherwise a stable sort by cell.
"""

import math
from itertools import accumulate
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from .._runtime.accelerator.device import DeviceLimits, device_limits
from .._runtime.accelerator.lanes import launch_lanes
from .._runtime.accelerator.launch import launch
from .._runtime.accelerator.sorting import prefix_sum, sort_keys
from .._runtime.accelerator.tiling import Split
from ..dynamic_voxelize.accelerator import cell_arguments, key_bits, locate
from ..npu import argsort
from . import cloud_kernels, hash_kernels, sort_kernels
from .function import HardVoxelize, Results
from .tiling import HashTable, plan_hash, plan_run_search

_ONE_PROGRAM = Split(tasks=1, programs=1, tasks_per_program=1)


class Runs(NamedTuple):
    """Where the points of each voxel lie side by side."""

    order: Tensor  # [N] the points, sorted by cell
    lasts: Tensor  # [M] the position in `order` of each voxel's last kept point


class _Numbering(NamedTuple):
    """The arguments from which `voxel_number` numbers a voxel. A lone cloud has no offsets."""

    arrivals: Tensor  # [N + 1] how many voxels are opened before each point
    opened_before: Tensor | None  # [B] how many are opened before each cloud
    voxel_offsets: Tensor | None  # [B + 1] how many are kept before each cloud
    max_voxels: int

    def read_total(self) -> int:
        """The number of voxels kept. This waits for the device."""
        if self.voxel_offsets is None:
            return min(int(self.arrivals[-1]), self.max_voxels)
        return int(self.voxel_offsets[-1])


def number_voxels(call: HardVoxelize) -> tuple[Results, Runs | None]:
    """The op's results, with the voxels' features still to be written. There must be a point.

    The runs are given if the points were sorted, as they always are on the NPU.
    """
    points, cells = call.points, call.cells()
    size = points.shape[0]
    keys = points.new_empty(size, dtype=torch.int32 if key_bits(cells) == 32 else torch.int64)
    locate(keys, points, call)
    point_offsets, cloud_count = None, 1
    if call.cloud_sizes is not None:
        on_host = torch.tensor([0, *accumulate(call.cloud_sizes)], dtype=torch.int32, device="cpu")
        point_offsets = on_host.to(points.device, non_blocking=True)
        cloud_count = len(call.cloud_sizes)
    limits = device_limits(points.device)
    if table := plan_hash(size, cloud_count * math.prod(cells), call.max_points, limits):
        return _by_hashing(call, cells, keys, point_offsets, cloud_count, table), None
    return _by_sorting(call, cells, keys, point_offsets, limits)


def _by_hashing(
    call: HardVoxelize,
    cells: tuple[int, ...],
    keys: Tensor,
    point_offsets: Tensor | None,
    cloud_count: int,
    plan: HashTable,
) -> Results:
    size, slots = keys.shape[0], call.max_points
    most_voxels, table_words = min(cloud_count * call.max_voxels, size), 2 << plan.bits
    # One fill empties both: an int64 entry of the table is two int32 words.
    blank = keys.new_full(
        (table_words + slots * most_voxels,), hash_kernels.NO_POINT.value, dtype=torch.int32
    )
    table, members = blank[:table_words].view(torch.int64), blank[table_words:]
    hashing = {
        "table": table,
        "keys": keys,
        "point_offsets": point_offsets,
        "cloud_count": cloud_count,
        "volume": math.prod(cells),
        "table_bits": plan.bits,
        "point_bits": plan.point_bits,
    }
    launch_lanes(hash_kernels.insert_kernel, size, **hashing)

    openers, opens = blank.new_empty(size), blank.new_empty(size + 1)
    clouds = None if point_offsets is None else blank.new_empty(size)
    launch_lanes(
        hash_kernels.look_up_kernel, size, openers=openers, opens=opens, clouds=clouds, **hashing
    )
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
        counts.shape[0],
        coors=coors,
        counts=counts,
        places=places,
        members=members,
        keys=keys,
        clouds=clouds,
        point_count=size,
        slots=slots,
        most_voxels=most_voxels,
        **cell_arguments(cells),
    )
    return voxels, coors, counts, places


def _by_sorting(
    call: HardVoxelize,
    cells: tuple[int, ...],
    keys: Tensor,
    point_offsets: Tensor | None,
    limits: DeviceLimits,
) -> tuple[Results, Runs]:
    size, on_npu = keys.shape[0], limits.kind == "npu"
    keys, order = sort_keys(keys, math.prod(cells), narrow=False)
    clouds = None if point_offsets is None else _find_clouds(order, point_offsets, on_npu)
    slots, opens = _find_slots(keys, order, clouds, min(call.max_points, size), limits)
    if on_npu:
        positions = argsort(order)
        opens = opens.index_select(0, positions)
    numbering = _count_voxels(call, prefix_sum(opens), point_offsets)
    voxel_count = numbering.read_total()
    voxels, coors, counts = call.allocate_voxels(voxel_count)
    places, lasts = call.allocate_places(), slots.new_empty(size if on_npu else voxel_count)
    launch_lanes(
        sort_kernels.assign_kernel,
        size,
        places=places,
        lasts=lasts,
        slots=slots,
        order=order,
        clouds=clouds,
        **numbering._asdict(),
        NPU=on_npu,
    )
    if on_npu:
        places, lasts = places.index_select(1, positions), argsort(lasts)[size - voxel_count :]
    launch_lanes(
        sort_kernels.describe_kernel,
        voxel_count,
        coors=coors,
        counts=counts,
        lasts=lasts,
        slots=slots,
        keys=keys,
        clouds=clouds,
        **cell_arguments(cells),
        NPU=on_npu,
    )
    return (voxels, coors, counts, places), Runs(order, lasts)


def _find_clouds(order: Tensor, point_offsets: Tensor, on_npu: bool) -> Tensor:
    clouds = torch.empty_like(order, dtype=torch.int32)
    launch_lanes(
        cloud_kernels.cloud_kernel,
        order.shape[0],
        clouds=clouds,
        order=order,
        point_offsets=point_offsets,
        cloud_count=point_offsets.shape[0] - 1,
        NPU=on_npu,
    )
    return clouds


def _find_slots(
    keys: Tensor, order: Tensor, clouds: Tensor | None, slot_count: int, limits: DeviceLimits
) -> tuple[Tensor, Tensor]:
    """The two results of `slot_kernel`."""
    slots, opens = (torch.empty_like(keys, dtype=torch.int32) for _ in range(2))
    search = plan_run_search(slot_count, keys.dtype, limits)
    if search.scan_steps:
        keys = pad(keys, (search.scan_steps, 0), value=-1)
        clouds = None if clouds is None else pad(clouds, (search.scan_steps, 0))
    launch_lanes(
        sort_kernels.slot_kernel,
        order.shape[0],
        slots=slots,
        opens=opens,
        keys=keys,
        order=order,
        clouds=clouds,
        last_slot=slot_count - 1,
        scan_steps=search.scan_steps,
        search_steps=search.search_steps,
        NPU=limits.kind == "npu",
    )
    return slots, opens


def _count_voxels(call: HardVoxelize, arrivals: Tensor, point_offsets: Tensor | None) -> _Numbering:
    max_voxels = min(call.max_voxels, call.points.shape[0])
    if point_offsets is None:
        return _Numbering(arrivals, None, None, max_voxels)
    cloud_count = point_offsets.shape[0] - 1
    numbering = _Numbering(
        arrivals, arrivals.new_empty(cloud_count), torch.empty_like(point_offsets), max_voxels
    )
    launch(
        cloud_kernels.cloud_voxels_kernel,
        _ONE_PROGRAM,
        **numbering._asdict(),
        point_offsets=point_offsets,
        cloud_count=cloud_count,
    )
    return numbering
