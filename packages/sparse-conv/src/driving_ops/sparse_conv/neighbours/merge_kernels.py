"""The NPU kernel that fills a table by merging two sorted lists, as plane_kernels.py writes them.

A tap keeps the order of the sites that it joins. So the neighbours of a tile of sites lie in one
stretch of the other list, which begins where the previous tile's ended. Comparing the whole tile
with the whole stretch is vector code, whereas a search would read single elements.
"""

import triton.language as tl

from .._runtime.accelerator.jit import jit, lanes_left, program_tasks
from .._runtime.accelerator.kernel_types import Pointer, Scalar
from .axis_kernels import joined_cell, split_index
from .plane_kernels import read_planes


@jit
def _lead(
    own: Pointer, other: Pointer, offset: Scalar, stride: Scalar, FROM_COARSE: tl.constexpr
) -> Scalar:
    """How far the `other` cell lies past the one that the tap joins to `own`, on the fine grid."""
    cell, other_cell = tl.load(own).to(tl.int64), tl.load(other).to(tl.int64)
    if FROM_COARSE:
        lead = other_cell - (cell * stride + offset)
    else:
        lead = other_cell * stride + offset - cell
    return lead


@jit
def _comes_before(
    other: Pointer,
    other_pitch: Scalar,
    own: Pointer,
    pitch: Scalar,
    offset_z: Scalar,
    offset_y: Scalar,
    offset_x: Scalar,
    stride_z: Scalar,
    stride_y: Scalar,
    stride_x: Scalar,
    FROM_COARSE: tl.constexpr,
) -> Scalar:
    """Whether the site at `other` sorts before where the tap leads from the site at `own`."""
    sample = tl.load(other).to(tl.int64) - tl.load(own).to(tl.int64)
    z = _lead(own + pitch, other + other_pitch, offset_z, stride_z, FROM_COARSE)
    y = _lead(own + 2 * pitch, other + 2 * other_pitch, offset_y, stride_y, FROM_COARSE)
    x = _lead(own + 3 * pitch, other + 3 * other_pitch, offset_x, stride_x, FROM_COARSE)
    return tl.where(sample != 0, sample, tl.where(z != 0, z, tl.where(y != 0, y, x))) < 0


@jit
def merge_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    table: Pointer,
    own: Pointer,
    others: Pointer,
    count: tl.int32,
    other_count: tl.int32,
    search_steps: tl.int32,
    strips: tl.int32,
    cells_z: tl.int32,
    cells_y: tl.int32,
    cells_x: tl.int32,
    other_cells_z: tl.int32,
    other_cells_y: tl.int32,
    other_cells_x: tl.int32,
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
    LANES: tl.constexpr,
    BLOCK: tl.constexpr,
    STRIP: tl.constexpr,
    FROM_COARSE: tl.constexpr,
) -> None:
    """Writes a table whose outputs are `own`, in their sorted order, and whose inputs are `others`.

    A task is one tap of `STRIP` sites. The table's last row gets the rows of `own`.
    """
    lanes, pitch, other_pitch = tl.arange(0, LANES), count.to(tl.int64), other_count.to(tl.int64)
    taps = kernel_z * kernel_y * kernel_x
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        tap, start = tl.cast(task, tl.int32) // strips, tl.cast(task, tl.int32) % strips * STRIP
        tap_z, tap_y, tap_x = split_index(tap, kernel_y, kernel_x)
        offset_z = tap_z * dilation_z - padding_z
        offset_y = tap_y * dilation_y - padding_y
        offset_x = tap_x * dilation_x - padding_x

        cursor, span = 0, other_count - 1
        for _ in range(search_steps):
            step = span - span // 2
            is_before = _comes_before(
                others + (cursor + step), other_pitch, own + start, pitch, offset_z, offset_y,
                offset_x, stride_z, stride_y, stride_x, FROM_COARSE,
            )  # fmt: skip
            cursor, span = tl.where(is_before, cursor + step, cursor), span - step

        for tile in range((tl.minimum(count - start, STRIP) - 1) // LANES + 1):
            first = start + tl.cast(tile, tl.int32) * LANES
            last = own + (first + tl.minimum(count - first, LANES) - 1)
            blocks, most_blocks = 0, (other_count - cursor - 1) // BLOCK + 1
            goes_on = True
            while goes_on:
                blocks += 1
                end = cursor + tl.minimum(blocks * BLOCK, other_count - cursor)
                goes_on = (blocks < most_blocks) & _comes_before(
                    others + (end - 1), other_pitch, last, pitch, offset_z, offset_y, offset_x,
                    stride_z, stride_y, stride_x, FROM_COARSE,
                )  # fmt: skip

            sample, z, y, x = read_planes(own, count, first, LANES)
            z = joined_cell(z, offset_z, stride_z, cells_z, other_cells_z, FROM_COARSE)
            y = joined_cell(y, offset_y, stride_y, cells_y, other_cells_y, FROM_COARSE)
            x = joined_cell(x, offset_x, stride_x, cells_x, other_cells_x, FROM_COARSE)
            found = tl.full((LANES,), -1, tl.int32)
            for block in range(blocks):
                place = cursor + tl.cast(block, tl.int32) * BLOCK
                samples, zs, ys, xs = read_planes(others, other_count, place, BLOCK)
                rows = others + (4 * other_pitch + place) + tl.arange(0, BLOCK)
                row = tl.load(rows, mask=lanes_left(place, other_count, BLOCK), other=-1)
                apart = (samples[:, None] - sample[None, :]) | (zs[:, None] - z[None, :])
                apart |= (ys[:, None] - y[None, :]) | (xs[:, None] - x[None, :])
                found = tl.maximum(found, tl.max(tl.where(apart == 0, row[:, None], -1), 0))
            cursor += (blocks - 1) * BLOCK

            # An outside site would find the others that are outside.
            found, present = tl.where(sample == -1, -1, found), lanes_left(first, count, LANES)
            tl.store(table + (tap * pitch + first) + lanes, found, mask=present)
            if tap == 0:
                own_row = tl.load(own + (4 * pitch + first) + lanes, mask=present)
                tl.store(table + (taps * pitch + first) + lanes, own_row, mask=present)
