"""Device functions that the ops on clouds share."""

import triton.language as tl

from ._runtime.accelerator.jit import jit, lanes_left

INFINITY = tl.constexpr(float("inf"))


@jit
def load_points(
    xs: tl.tensor,
    axis_stride: tl.tensor,
    count: tl.tensor,
    LANES: tl.constexpr,
    POINT_STRIDE: tl.constexpr = 1,
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """The first `LANES` of `count` points. Those past the end are NaN, and so near to nothing."""
    present = lanes_left(0, count, LANES)
    xs += tl.arange(0, LANES) * POINT_STRIDE
    return (
        tl.load(xs, mask=present, other=float("nan")),
        tl.load(xs + axis_stride, mask=present, other=float("nan")),
        tl.load(xs + axis_stride + axis_stride, mask=present, other=float("nan")),
    )


@jit
def is_finite(x: tl.tensor, y: tl.tensor, z: tl.tensor) -> tl.tensor:
    return (tl.abs(x) < INFINITY) & (tl.abs(y) < INFINITY) & (tl.abs(z) < INFINITY)


@jit
def squared_length(x: tl.tensor, y: tl.tensor, z: tl.tensor) -> tl.tensor:
    """Summed in the order that every backend uses."""
    return x * x + y * y + z * z


@jit
def pair_distances(
    row_x: tl.tensor,
    row_y: tl.tensor,
    row_z: tl.tensor,
    x: tl.tensor,
    y: tl.tensor,
    z: tl.tensor,
) -> tl.tensor:
    """Squared distances, in a row for each of the first points and a column for each other."""
    return squared_length(
        x[None, :] - row_x[:, None], y[None, :] - row_y[:, None], z[None, :] - row_z[:, None]
    )


@jit
def float_lanes(LANES: tl.constexpr) -> tl.tensor:
    """`arange` for the NPU, which orders floats a vector at a time and integers one by one."""
    return tl.arange(0, LANES).to(tl.float32)


@jit
def locate_rows(
    task: tl.tensor,
    row_counts: tl.tensor,
    point_counts: tl.tensor,
    clouds: tl.tensor,
    rows: tl.tensor,
    points: tl.tensor,
    ROWS: tl.constexpr,
    rows_per_count: tl.tensor = 1,
) -> tuple[tl.tensor, tl.tensor, tl.tensor, tl.tensor]:
    """A task's first row and number of rows, and their cloud's first point and number of points.

    A row is a centre or a slot; `cloud_tasks` counts the tasks. `rows` and `points` are totals,
    which the clouds share equally unless they are stacked and have counts. Counts are cut to what
    is left, and rows that no count covers belong to a last cloud without points.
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
def tile_count(length: tl.tensor, LANES: tl.constexpr) -> tl.tensor:
    """How many tiles cover `length`, even one just below 2**31."""
    return ((length.to(tl.int64) + (LANES - 1)) // LANES).to(tl.int32)


@jit
def _count_within(count: tl.tensor, most: tl.tensor) -> tl.tensor:
    return tl.minimum(tl.maximum(tl.load(count), 0), most).to(tl.int32)
