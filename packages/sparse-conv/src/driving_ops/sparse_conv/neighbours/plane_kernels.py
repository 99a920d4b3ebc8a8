"""NPU kernels that list sites, ready to be sorted.

A list is int32 `[5, count]`: a plane each for sample, z, y and x, and one for the site's row. The
first four are -1 for an outside site. Its float32 `digits`, `[3, count]` and lowest first, sort
as the sites do. They are the bits of the four columns, side by side and cut into pieces of 24.
"""

import triton.language as tl

from .._runtime.accelerator.jit import jit, lanes_left, program_tasks
from .._runtime.accelerator.kernel_types import Pointer, Scalar, Tile
from .._runtime.accelerator.sorting import DIGIT_BITS
from .._runtime.accelerator.table_kernels import open_table, read_column
from .axis_kernels import count_slots, reach, split_index

PLANES = 5
# 2^62 cells take up to 66 bits, with each column rounded up.
DIGITS = tl.constexpr(3)
_DIGIT_BITS = tl.constexpr(DIGIT_BITS)


@jit
def read_planes(
    planes: Pointer, count: Scalar, first: Scalar, LANES: tl.constexpr
) -> tuple[Tile, Tile, Tile, Tile]:
    """Sample, z, y and x from `first` on. Past the end, the sample is -1 and the rest arbitrary."""
    lanes, present = tl.arange(0, LANES), lanes_left(first, count, LANES)
    start, pitch = planes + first, count.to(tl.int64)
    sample = tl.load(start + lanes, mask=present, other=-1)
    z = tl.load(start + pitch + lanes, mask=present, other=-1)
    y = tl.load(start + 2 * pitch + lanes, mask=present, other=-1)
    return sample, z, y, tl.load(start + 3 * pitch + lanes, mask=present, other=-1)


@jit
def _share_of_digit(column: Tile, shift: Scalar) -> Tile:
    """The part of `column << shift` within a digit's bits, times 2^31. `shift` may be negative.

    Scaling a float is exact, and takes the place of a vector shift.
    """
    one = tl.cast(1, tl.int64)
    low, high = (
        tl.minimum(tl.maximum(-shift, 0), 31),
        tl.minimum(tl.maximum(_DIGIT_BITS - shift, 0), 31),
    )
    bits = ((one << high) - (one << low)).to(tl.int32)
    power = tl.minimum(tl.maximum(shift + 31, 0), 31 + _DIGIT_BITS)
    scale = (1 << power // 2).to(tl.float32) * (1 << power - power // 2).to(tl.float32)
    return (column & bits).to(tl.float32) * scale


@jit
def _store_sites(
    planes: Pointer,
    digits: Pointer,
    pitch: Scalar,
    present: Tile,
    sample: Tile,
    z: Tile,
    y: Tile,
    x: Tile,
    sample_shift: Scalar,
    z_shift: Scalar,
    y_shift: Scalar,
) -> None:
    """Writes four planes and the digits. A site with a negative column is outside."""
    lanes = tl.arange(0, sample.shape[0])
    outside = tl.maximum(tl.minimum(tl.minimum(sample, z), tl.minimum(y, x)), -1) == -1
    tl.store(planes + lanes, tl.where(outside, -1, sample), mask=present)
    tl.store(planes + pitch + lanes, tl.where(outside, -1, z), mask=present)
    tl.store(planes + 2 * pitch + lanes, tl.where(outside, -1, y), mask=present)
    tl.store(planes + 3 * pitch + lanes, tl.where(outside, -1, x), mask=present)
    for place in tl.static_range(DIGITS):
        start = tl.cast(place * _DIGIT_BITS, tl.int32)
        digit = _share_of_digit(sample, sample_shift - start) + _share_of_digit(z, z_shift - start)
        digit += _share_of_digit(y, y_shift - start) + _share_of_digit(x, -start)
        tl.store(digits + place * pitch + lanes, tl.where(outside, -1.0, digit), mask=present)


@jit
def _up_to(column: Tile, last: Scalar) -> Tile:
    """-1 in place of a value past `last`."""
    return tl.where(tl.minimum(column, last) == column, column, -1)


@jit
def list_sites_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    count: tl.int32,
    planes: Pointer,
    digits: Pointer,
    sites: Pointer,
    last_sample: tl.int32,
    cells_z: tl.int32,
    cells_y: tl.int32,
    cells_x: tl.int32,
    sample_shift: tl.int32,
    z_shift: tl.int32,
    y_shift: tl.int32,
    LANES: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """Lists the contiguous int32 `sites`."""
    lanes, pitch = tl.arange(0, LANES), count.to(tl.int64)
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        first = tl.cast(task, tl.int32) * LANES
        present = lanes_left(first, count, LANES)
        start = sites + first.to(tl.int64) * COLUMNS
        rows = open_table(start, COLUMNS, count - first, COLUMNS, LANES, NPU=True)
        sample = _up_to(read_column(rows, 0, NPU=True), last_sample)
        if COLUMNS == 4:
            z = _up_to(read_column(rows, 1, NPU=True), cells_z - 1)
        else:
            z = tl.zeros_like(sample)
        y = _up_to(read_column(rows, COLUMNS - 2, NPU=True), cells_y - 1)
        x = _up_to(read_column(rows, COLUMNS - 1, NPU=True), cells_x - 1)
        _store_sites(
            planes + first, digits + first, pitch, present, sample, z, y, x, sample_shift, z_shift,
            y_shift,
        )  # fmt: skip
        tl.store(planes + 4 * pitch + first + lanes, first + lanes, mask=present)


@jit
def list_reached_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    planes: Pointer,
    digits: Pointer,
    inputs: Pointer,
    count: tl.int32,
    pitch: tl.int64,
    tiles: tl.int32,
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
    sample_shift: tl.int32,
    z_shift: tl.int32,
    y_shift: tl.int32,
    LANES: tl.constexpr,
    TRANSPOSED: tl.constexpr,
) -> None:
    """Lists the output that each of the `inputs` reaches through each slot, with no plane of rows.

    Each slot takes `count + 1` places, so that some place is always outside.
    """
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        slot, first = tl.cast(task, tl.int32) // tiles, tl.cast(task, tl.int32) % tiles * LANES
        sample, z, y, x = read_planes(inputs, count, first, LANES)
        slots_y, slots_x = count_slots(kernel_y, period_y), count_slots(kernel_x, period_x)
        slot_z, slot_y, slot_x = split_index(slot, slots_y, slots_x)
        z, _ = reach(
            z, slot_z, period_z, kernel_z, stride_z, padding_z, dilation_z, cells_z, output_cells_z,
            TRANSPOSED,
        )  # fmt: skip
        y, _ = reach(
            y, slot_y, period_y, kernel_y, stride_y, padding_y, dilation_y, cells_y, output_cells_y,
            TRANSPOSED,
        )  # fmt: skip
        x, _ = reach(
            x, slot_x, period_x, kernel_x, stride_x, padding_x, dilation_x, cells_x, output_cells_x,
            TRANSPOSED,
        )  # fmt: skip
        place, listed = slot * (count + 1) + first, lanes_left(first, count + 1, LANES)
        _store_sites(
            planes + place, digits + place, pitch, listed, sample, z, y, x, sample_shift, z_shift,
            y_shift,
        )  # fmt: skip
