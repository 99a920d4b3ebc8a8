"""CUDA kernels that pack sites into int64 keys, and find a site's neighbours in a hash table.

A key is a site's flat index over the batch, or -1 for a site outside the grid. The hash table holds
rows, whose keys are looked up, since a key and a row need not fit one word.
"""

import triton.language as tl

from .._runtime.accelerator.hash_kernels import any_lane, home_place, next_place
from .._runtime.accelerator.jit import jit, lanes_left, program_tasks
from .._runtime.accelerator.kernel_types import Pointer, Pointers, Scalar, Tile
from .._runtime.accelerator.table_kernels import store_table
from .axis_kernels import split_index

NO_ROW = tl.constexpr(2**31 - 1)


@jit
def _read_narrowed(pointers: Pointers, present: Tile) -> Tile:
    value = tl.load(pointers, mask=present, other=-1)
    return tl.where(value.to(tl.int32) == value, value.to(tl.int32), -1)


@jit
def read_sites(
    coors: Pointer,
    row_stride: Scalar,
    column_stride: Scalar,
    row: Tile,
    present: Tile,
    COLUMNS: tl.constexpr,
) -> tuple[Tile, Tile, Tile, Tile]:
    """int32 sample, z, y and x. A value that does not fit is -1, and a plane's z is 0."""
    starts = coors + row.to(tl.int64) * row_stride
    z = _read_narrowed(starts + column_stride, present) if COLUMNS == 4 else tl.zeros_like(row)
    y = _read_narrowed(starts + (COLUMNS - 2) * column_stride, present)
    x = _read_narrowed(starts + (COLUMNS - 1) * column_stride, present)
    return _read_narrowed(starts, present), z, y, x


@jit
def pack_key(
    sample: Tile,
    z: Tile,
    y: Tile,
    x: Tile,
    last_sample: Scalar,
    cells_z: Scalar,
    cells_y: Scalar,
    cells_x: Scalar,
) -> Tile:
    inside = (sample <= last_sample) & (z < cells_z) & (y < cells_y) & (x < cells_x)
    key = ((sample.to(tl.int64) * cells_z + z) * cells_y + y) * cells_x + x
    return tl.where(inside & ((sample | z | y | x) >= 0), key, -1)


@jit
def store_sites(
    sites: Pointer,
    first: Scalar,
    count: Scalar,
    sample: Tile,
    z: Tile,
    y: Tile,
    x: Tile,
    COLUMNS: tl.constexpr,
) -> None:
    rows = sites + first.to(tl.int64) * COLUMNS
    if COLUMNS == 4:
        store_table(rows, count - first, sample, z, y, x, NPU=False)
    else:
        store_table(rows, count - first, sample, y, x, None, NPU=False)


@jit
def keys_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    count: tl.int32,
    keys: Pointer,
    sites: Pointer,
    coors: Pointer,
    row_stride: tl.int64,
    column_stride: tl.int64,
    last_sample: tl.int32,
    cells_z: tl.int32,
    cells_y: tl.int32,
    cells_x: tl.int32,
    LANES: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """Writes each row's key, and the row itself as int32."""
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        first = tl.cast(task, tl.int32) * LANES
        row, present = first + tl.arange(0, LANES), lanes_left(first, count, LANES)
        sample, z, y, x = read_sites(coors, row_stride, column_stride, row, present, COLUMNS)
        store_sites(sites, first, count, sample, z, y, x, COLUMNS)
        key = pack_key(sample, z, y, x, last_sample, cells_z, cells_y, cells_x)
        tl.store(keys + row, key, mask=present)


@jit
def insert_rows_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    count: tl.int32,
    hashed: Pointer,
    keys: Pointer,
    hash_bits: tl.int64,
    LANES: tl.constexpr,
) -> None:
    """Enters the rows in `hashed`, which starts as `NO_ROW`.

    A place keeps the least row that it is offered, and the other moves on unless its key is the
    same. So a search meets a repeated site's first row, whatever the order of the threads.
    """
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        first = tl.cast(task, tl.int32) * LANES
        row = first + tl.arange(0, LANES)
        key = tl.load(keys + row, mask=lanes_left(first, count, LANES), other=-1)
        place, moving = home_place(key, hash_bits), key != -1
        while any_lane(moving):
            found = tl.atomic_min(hashed + place, row, mask=moving, sem="relaxed")
            moving &= found != NO_ROW
            found_key = tl.load(keys + found, mask=moving, other=-1)
            moving &= found_key != key
            key, row = tl.where(found > row, found_key, key), tl.maximum(row, found)
            place = next_place(place, hash_bits)


@jit
def neighbours_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    table: Pointer,
    hashed: Pointer,
    keys: Pointer,
    sites: Pointer,
    count: tl.int32,
    tiles: tl.int32,
    hash_bits: tl.int64,
    last_sample: tl.int32,
    cells_z: tl.int32,
    cells_y: tl.int32,
    cells_x: tl.int32,
    kernel_z: tl.int32,
    kernel_y: tl.int32,
    kernel_x: tl.int32,
    dilation_z: tl.int32,
    dilation_y: tl.int32,
    dilation_x: tl.int32,
    LANES: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """Fills the taps of a submanifold table. A task is one tap of a tile of rows."""
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        tap, first = tl.cast(task, tl.int32) // tiles, tl.cast(task, tl.int32) % tiles * LANES
        row, present = first + tl.arange(0, LANES), lanes_left(first, count, LANES)
        sample, z, y, x = read_sites(sites, COLUMNS, 1, row, present, COLUMNS)
        seeking = pack_key(sample, z, y, x, last_sample, cells_z, cells_y, cells_x) != -1
        tap_z, tap_y, tap_x = split_index(tap, kernel_y, kernel_x)
        z = z.to(tl.int64) + (tap_z - kernel_z // 2) * dilation_z
        y = y.to(tl.int64) + (tap_y - kernel_y // 2) * dilation_y
        x = x.to(tl.int64) + (tap_x - kernel_x // 2) * dilation_x
        key = pack_key(sample, z, y, x, last_sample, cells_z, cells_y, cells_x)
        seeking &= key != -1
        place, neighbour = home_place(key, hash_bits), tl.full((LANES,), -1, tl.int32)
        while any_lane(seeking):
            found = tl.load(hashed + place, mask=seeking, other=NO_ROW)
            seeking &= found != NO_ROW
            matches = tl.load(keys + found, mask=seeking, other=-2) == key
            neighbour = tl.where(matches, found, neighbour)
            seeking &= ~matches
            place = next_place(place, hash_bits)
        tl.store(table + tap.to(tl.int64) * count + row, neighbour, mask=present)
