"""Device functions that the ops on clouds share."""

import triton.language as tl

from ._runtime.accelerator.jit import jit, lanes_left
from ._runtime.accelerator.kernel_types import OptionalPointer, Pointer, Scalar, Tile
from ._runtime.accelerator.products import unfused_product
from ._runtime.accelerator.row_kernels import tile_pointers
from ._runtime.accelerator.table_kernels import read_column, transposed_rows

INFINITY = tl.constexpr(float("inf"))


@jit
def load_points(
    xs: Pointer, axis_stride: Scalar, count: Scalar, LANES: tl.constexpr
) -> tuple[Tile, Tile, Tile]:
    """x, y and z of the first `LANES` of `count` points, which lie in three planes.

    Lanes past the end are NaN, which fails every test of distance.
    """
    present = lanes_left(0, count, LANES)
    xs += tl.arange(0, LANES)
    return (
        tl.load(xs, mask=present, other=float("nan")),
        tl.load(xs + axis_stride, mask=present, other=float("nan")),
        tl.load(xs + axis_stride + axis_stride, mask=present, other=float("nan")),
    )


@jit
def load_rows(xyz: Pointer, count: Scalar, LANES: tl.constexpr) -> tuple[Tile, Tile, Tile]:
    """`load_points` for CUDA, from contiguous rows of x, y and z."""
    x, y, z = load_triples(xyz, count, float("nan"), LANES, NPU=False)
    return x, y, z


@jit
def load_triples(
    triples: Pointer, count: Scalar, other: tl.constexpr, LANES: tl.constexpr, NPU: tl.constexpr
) -> tuple[Tile, Tile, Tile]:
    """The three columns of the first `LANES` of `count` rows, with `other` past the end."""
    if NPU:
        table = transposed_rows(triples, 3, count, other, 3, LANES)
        first, second = read_column(table, 0, NPU), read_column(table, 1, NPU)
        third = read_column(table, 2, NPU)
    else:
        places, mask = triples + tl.arange(0, LANES) * 3, lanes_left(0, count, LANES)
        first, second = tl.load(places, mask, other), tl.load(places + 1, mask, other)
        third = tl.load(places + 2, mask, other)
    return first, second, third


@jit
def store_triples(
    triples: Pointer, count: Scalar, first: Tile, second: Tile, third: Tile, NPU: tl.constexpr
) -> None:
    """The reverse of `load_triples`. ascendnpu-ir 1.1.0 refuses `store_table` here for a 950."""
    LANES: tl.constexpr = first.shape[0]
    if NPU:
        # The NPU selects a row at a time in a tile of fewer than 16 columns.
        columns = float_lanes(16)[None, :] + tl.zeros((LANES, 16), tl.float32)
        rows = tl.where(columns == 1, second[:, None], third[:, None])
        places, mask = tile_pointers(triples, 3, count, 3, LANES, 16)
        tl.store(places, tl.where(columns == 0, first[:, None], rows), mask=mask)
    else:
        places, mask = triples + tl.arange(0, LANES) * 3, lanes_left(0, count, LANES)
        tl.store(places, first, mask=mask)
        tl.store(places + 1, second, mask=mask)
        tl.store(places + 2, third, mask=mask)


@jit
def is_finite(x: Tile, y: Tile, z: Tile) -> Tile:
    return (tl.abs(x) < INFINITY) & (tl.abs(y) < INFINITY) & (tl.abs(z) < INFINITY)


@jit
def squared_length(x: Tile, y: Tile, z: Tile) -> Tile:
    """Summed in the order that every backend uses."""
    return unfused_product(x, x) + unfused_product(y, y) + unfused_product(z, z)


@jit
def pair_distances(
    row_x: Tile,
    row_y: Tile,
    row_z: Tile,
    x: Tile,
    y: Tile,
    z: Tile,
) -> Tile:
    """Squared distances, with a row for each `row_` point and a column for each `x, y, z`."""
    return squared_length(
        x[None, :] - row_x[:, None], y[None, :] - row_y[:, None], z[None, :] - row_z[:, None]
    )


@jit
def float_lanes(LANES: tl.constexpr) -> Tile:
    """`arange` for the NPU, which orders floats a vector at a time and integers one by one."""
    return tl.arange(0, LANES).to(tl.float32)


@jit
def integer_row_sums(tile: Tile) -> Tile:
    """For the NPU, which adds integers down a column as vectors, but along a row one by one."""
    return tl.sum(tl.trans(tile, 1, 0), 0)


@jit
def loop_bound(count: Scalar) -> Scalar:
    """A small `count`, counted out so that Huawei's compiler cannot see where it comes from.

    The compiler crashes on a loop whose bound comes from what an outer loop carries.
    """
    bound = 0
    while bound < count:
        bound += 1
    return bound


@jit
def locate_rows(
    task: Scalar,
    row_counts: OptionalPointer,
    point_counts: OptionalPointer,
    clouds: Scalar,
    rows: Scalar,
    points: Scalar,
    ROWS: tl.constexpr,
    rows_per_count: Scalar = 1,
) -> tuple[Scalar, Scalar, Scalar, Scalar]:
    """A task's first row and number of rows, and their cloud's first point and number of points.

    A row is a centre, or one index of a group. A task has up to `ROWS` of them, all in one cloud;
    `cloud_tasks` counts the tasks. `rows` and `points` are totals over all clouds, which have equal
    shares unless they are stacked. Then `row_counts`, times `rows_per_count`, and `point_counts`
    give the shares. Counts that exceed a total are cut short, and rows that no count covers belong
    to an extra cloud without points.
    """
    tile = tl.cast(task, tl.int32)
    if row_counts is None:
        own_rows, own_points = rows // clouds, points // clouds
        tiles = tile_count(own_rows, ROWS)
        first_row, first_point = tile // tiles * own_rows, tile // tiles * own_points
        tile %= tiles
    else:
        # Counting `tile` down instead would crash ascendnpu-ir 1.1.0 on a 950.
        first_tile, first_row, first_point = rows * 0, rows * 0, rows * 0
        own_rows, own_points = rows * 0, rows * 0
        for cloud in range(clouds):
            if tile >= first_tile + tile_count(own_rows, ROWS):
                first_tile += tile_count(own_rows, ROWS)
                first_row += own_rows
                first_point += own_points
                most = (rows - first_row) // rows_per_count
                own_rows = _count_within(row_counts + cloud, most) * rows_per_count
                own_points = _count_within(point_counts + cloud, points - first_point)
        if tile >= first_tile + tile_count(own_rows, ROWS):
            first_tile += tile_count(own_rows, ROWS)
            first_row += own_rows
            own_rows, own_points = rows - first_row, rows * 0
        tile -= first_tile
    passed = tl.minimum(tile.to(tl.int64) * ROWS, own_rows)
    taken = tl.minimum(own_rows - passed, ROWS).to(tl.int32)
    return first_row + passed, taken, first_point.to(tl.int64), own_points


@jit
def tile_count(length: Scalar, LANES: tl.constexpr) -> Scalar:
    """How many tiles cover `length`, even one just below 2**31."""
    return ((length.to(tl.int64) + (LANES - 1)) // LANES).to(tl.int32)


@jit
def _count_within(count: Pointer, most: Scalar) -> Scalar:
    return tl.minimum(tl.maximum(tl.load(count), 0), most).to(tl.int32)
