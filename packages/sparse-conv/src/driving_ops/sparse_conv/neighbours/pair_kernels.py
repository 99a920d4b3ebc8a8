"""CUDA kernels that list a convolution's pairs of an input and an output, and fill its tables."""

import triton.language as tl

from .._runtime.accelerator.jit import jit, lanes_left, program_tasks
from .._runtime.accelerator.kernel_types import Pointer
from .axis_kernels import count_slots, reach, split_index
from .key_kernels import pack_key, read_sites, store_sites


@jit
def list_pairs_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    keys: Pointer,
    taps: Pointer,
    sites: Pointer,
    coors: Pointer,
    row_stride: tl.int64,
    column_stride: tl.int64,
    count: tl.int32,
    tiles: tl.int32,
    last_sample: tl.int32,
    cells_z: tl.int32,
    cells_y: tl.int32,
    cells_x: tl.int32,
    output_cells_z: tl.int32,
    output_cells_y: tl.int32,
    output_cells_x: tl.int32,
    kernel_z: tl.int32,
    kernel_y: tl.int32,
    kernel_x: tl.int32,
    stride_z: tl.int32,
    stride_y: tl.int32,
    stride_x: tl.int32,
    padding_z: tl.int32,
    padding_y: tl.int32,
    padding_x: tl.int32,
    dilation_z: tl.int32,
    dilation_y: tl.int32,
    dilation_x: tl.int32,
    period_z: tl.int32,
    period_y: tl.int32,
    period_x: tl.int32,
    LANES: tl.constexpr,
    COLUMNS: tl.constexpr,
    TRANSPOSED: tl.constexpr,
) -> None:
    """Writes the key of the output that each row reaches through each slot, or -1, and the tap.

    Both are `[slots, count + 1]`, so that some key is always -1. `sites` gets `coors` as int32.
    """
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        slot, first = tl.cast(task, tl.int32) // tiles, tl.cast(task, tl.int32) % tiles * LANES
        row, present = first + tl.arange(0, LANES), lanes_left(first, count, LANES)
        sample, z, y, x = read_sites(coors, row_stride, column_stride, row, present, COLUMNS)
        if slot == 0:
            store_sites(sites, first, count, sample, z, y, x, COLUMNS)
        slots_y, slots_x = count_slots(kernel_y, period_y), count_slots(kernel_x, period_x)
        slot_z, slot_y, slot_x = split_index(slot, slots_y, slots_x)
        z, tap_z = reach(
            z, slot_z, period_z, kernel_z, stride_z, padding_z, dilation_z, cells_z, output_cells_z,
            TRANSPOSED,
        )  # fmt: skip
        y, tap_y = reach(
            y, slot_y, period_y, kernel_y, stride_y, padding_y, dilation_y, cells_y, output_cells_y,
            TRANSPOSED,
        )  # fmt: skip
        x, tap_x = reach(
            x, slot_x, period_x, kernel_x, stride_x, padding_x, dilation_x, cells_x, output_cells_x,
            TRANSPOSED,
        )  # fmt: skip
        key = pack_key(sample, z, y, x, last_sample, output_cells_z, output_cells_y, output_cells_x)
        pair, listed = slot * (count + 1) + row, lanes_left(first, count + 1, LANES)
        tl.store(keys + pair, key, mask=listed)
        tl.store(taps + pair, (tap_z * kernel_y + tap_y) * kernel_x + tap_x, mask=listed)


@jit
def enter_pairs_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    count: tl.int32,
    sites: Pointer,
    table: Pointer,
    reverse: Pointer,
    keys: Pointer,
    order: Pointer,
    runs: Pointer,
    taps: Pointer,
    inputs: tl.int32,
    outputs: tl.int32,
    cells_z: tl.int32,
    cells_y: tl.int32,
    cells_x: tl.int32,
    LANES: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """Enters the pairs in both tables, which start as -1, and writes the outputs' sites.

    `keys` and `order` are the sorted pairs. `runs` numbers the outputs from 1, and leaves out the
    first pair, which has none.
    """
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        first = tl.cast(task, tl.int32) * LANES
        place = first + tl.arange(0, LANES)
        output = tl.load(runs + place, mask=lanes_left(first, count, LANES), other=0) - 1
        is_pair = output != -1
        pair = tl.load(order + 1 + place, mask=is_pair, other=0).to(tl.int32)
        tap, row = tl.load(taps + pair, mask=is_pair, other=0).to(tl.int64), pair % (inputs + 1)
        tl.store(reverse + tap * inputs + row, output, mask=is_pair)
        # The rows of a repeated site compete for one entry.
        tl.atomic_max(table + tap * outputs + output, row, mask=is_pair, sem="relaxed")

        key = tl.load(keys + 1 + place, mask=is_pair, other=0)
        is_first = key != tl.load(keys + place, mask=is_pair, other=0)
        site, line = sites + output.to(tl.int64) * COLUMNS, key // cells_x
        plane = line // cells_y
        tl.store(site, (plane // cells_z).to(tl.int32), mask=is_first)
        if COLUMNS == 4:
            tl.store(site + 1, (plane % cells_z).to(tl.int32), mask=is_first)
        tl.store(site + (COLUMNS - 2), (line % cells_y).to(tl.int32), mask=is_first)
        tl.store(site + (COLUMNS - 1), (key % cells_x).to(tl.int32), mask=is_first)


@jit
def masks_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    count: tl.int32,
    masks: Pointer,
    table: Pointer,
    taps: tl.int32,
    LANES: tl.constexpr,
) -> None:
    """Bit k of an output's mask says that it has tap k. Past 31 taps, adjacent ones share a bit."""
    bits = tl.minimum(taps, 31)
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        first = tl.cast(task, tl.int32) * LANES
        output, present = first + tl.arange(0, LANES), lanes_left(first, count, LANES)
        mask = tl.zeros((LANES,), tl.int32)
        for tap in range(taps):
            row = tl.load(table + tl.cast(tap, tl.int64) * count + output, mask=present, other=-1)
            mask |= (row != -1).to(tl.int32) << (tl.cast(tap, tl.int32) * bits // taps)
        tl.store(masks + output, mask, mask=present)
