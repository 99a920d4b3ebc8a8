"""The kernels behind `segment_sum`, in the order of `segment_walk_kernels.py`.

Item `i` is `rows[index[i]]`, times `weights[weight_index[i]]` if there are weights. Where its row
or its weight does not exist, it is `fill`.
"""

import triton.language as tl

from .index_kernels import clamp_index
from .jit import aligned, divide, jit, lanes_left, locate_tile, program_count, widen
from .kernel_types import OptionalPointer, Pointer, Scalar, Tile
from .row_kernels import gather_tile, put_row, tile_pointers
from .segment_walk_kernels import (
    choose_walk,
    chunk_row,
    chunk_rows,
    is_in_one_segment,
    items_together,
    locate_chunk,
    loose_borders,
    loose_items,
    loose_steps,
    read_segments,
    whole_chunks,
    write_all_offsets,
)


@jit
def _read_terms(
    item: Tile,
    load_mask: Tile,
    live: Tile,
    rows: Pointer,
    index: Pointer,
    row_count: Scalar,
    weights: OptionalPointer,
    weight_index: OptionalPointer,
    weight_count: Scalar,
    fill: Scalar,
    channels: Scalar,
    channel: Scalar,
    CHANNELS: tl.constexpr,
    NPU: tl.constexpr,
) -> Tile:
    """A weighted row for each `live` item, and zeros for the others."""
    row, found = clamp_index(tl.load(index + item, mask=load_mask), row_count)
    found &= live
    weight = 1.0
    if weights is not None:
        place, has_weight = clamp_index(tl.load(weight_index + item, mask=load_mask), weight_count)
        found &= has_weight
        weight = widen(tl.load(weights + place))
    terms = gather_tile(rows, row, found, channels, channel, CHANNELS, NPU)
    return terms * tl.where(found, weight, tl.where(live, fill, 0.0))[:, None]


@jit
def _add_loose_items(
    sums: Tile,
    start: Scalar,
    head_end: Scalar,
    tail_start: Scalar,
    end: Scalar,
    rows: Pointer,
    index: Pointer,
    row_count: Scalar,
    weights: OptionalPointer,
    weight_index: OptionalPointer,
    weight_count: Scalar,
    fill: Scalar,
    channels: Scalar,
    channel: Scalar,
    NPU: tl.constexpr,
) -> Tile:
    """Adds one segment's head and tail to `sums`, whose rows the caller then adds up."""
    ROWS: tl.constexpr = sums.shape[0]
    CHANNELS: tl.constexpr = sums.shape[1]
    for step in range(loose_steps(start, head_end, tail_start, end, ROWS)):
        item, load_mask, live = loose_items(step, start, head_end, tail_start, end, ROWS)
        sums += _read_terms(
            item, load_mask, live, rows=rows, index=index, row_count=row_count,
            weights=weights, weight_index=weight_index, weight_count=weight_count, fill=fill,
            channels=channels, channel=channel, CHANNELS=CHANNELS, NPU=NPU,
        ).to(sums.dtype)  # fmt: skip
    return sums


@jit
def write_chunk_sum(
    chunk_sums: Pointer,
    chunk: Scalar,
    is_needed: Scalar,
    rows: Pointer,
    index: Pointer,
    row_count: Scalar,
    weights: OptionalPointer,
    weight_index: OptionalPointer,
    weight_count: Scalar,
    fill: Scalar,
    channels: Scalar,
    channel: Scalar,
    ROWS: tl.constexpr,
    CHANNELS: tl.constexpr,
    CHUNK: tl.constexpr,
    NPU: tl.constexpr,
) -> None:
    """Writes the sum of the items of `chunk`, or zeros if it is not needed."""
    start = chunk * CHUNK
    end = tl.where(is_needed, start + CHUNK, start)
    sums = _add_loose_items(
        tl.full((ROWS, CHANNELS), 0, chunk_sums.dtype.element_ty),
        start=start, head_end=end, tail_start=end, end=end,
        rows=rows, index=index, row_count=row_count,
        weights=weights, weight_index=weight_index, weight_count=weight_count, fill=fill,
        channels=channels, channel=channel, NPU=NPU,
    )  # fmt: skip
    total = tl.sum(sums, 0)
    spots, in_row = chunk_row(chunk, channels, channel, CHANNELS)
    tl.store(chunk_sums + spots, total, mask=in_row)


@jit
def _all_summed(
    is_summed: Pointer, first_chunk: Scalar, end_chunk: Scalar, LANES: tl.constexpr
) -> Scalar:
    """1 if the flag of every chunk in the range is 1, and otherwise 0."""
    result = first_chunk * 0 + 1
    for chunk in range(first_chunk, end_chunk, LANES):
        present = lanes_left(chunk, end_chunk, LANES)
        flags = tl.load(is_summed + chunk + tl.arange(0, LANES), mask=present, other=1)
        result &= tl.min(flags, 0)
    return result


@jit
def sum_segments(
    zeros: Tile,
    starts: Pointer,
    ends: Pointer,
    count: Scalar,
    cap: Scalar,
    chunk_sums: OptionalPointer,
    is_summed: OptionalPointer,
    rows: Pointer,
    index: Pointer,
    row_count: Scalar,
    weights: OptionalPointer,
    weight_index: OptionalPointer,
    weight_count: Scalar,
    fill: Scalar,
    channels: Scalar,
    channel: Scalar,
    ROWS: tl.constexpr,
    CHUNK: tl.constexpr,
    NPU: tl.constexpr,
) -> tuple[Tile, Tile]:
    """The sums of `count` segments, in the shape and dtype of `zeros`, and their capped lengths.

    `is_summed` flags the valid `chunk_sums`. It is needed only if the first launch may have skipped
    a chunk within a segment; such a segment is then summed item by item.
    """
    CHANNELS: tl.constexpr = zeros.shape[1]
    first_items, lengths = read_segments(starts, ends, count, cap, zeros.shape[0])
    steps_together, turns = choose_walk(lengths, count, ROWS, CHUNK)

    tile = zeros
    for step in range(steps_together):
        item, live = items_together(step, first_items, lengths)
        tile += _read_terms(
            item, load_mask=None, live=live, rows=rows, index=index, row_count=row_count,
            weights=weights, weight_index=weight_index, weight_count=weight_count, fill=fill,
            channels=channels, channel=channel, CHANNELS=CHANNELS, NPU=NPU,
        ).to(zeros.dtype)  # fmt: skip

    for turn in range(turns):
        segment = tl.cast(turn, tl.int32)
        start = tl.load(starts + segment)
        length = tl.load(ends + segment) - start
        for _ in range(tl.minimum(length, 1)):  # skips an empty segment
            end = start + tl.minimum(length, cap)
            head_end, tail_start = end, end
            if chunk_sums is not None:
                first_chunk, end_chunk = whole_chunks(start, end, CHUNK)
                if is_summed is not None:
                    end_chunk *= _all_summed(is_summed, first_chunk, end_chunk, CHUNK)
                head_end, tail_start = loose_borders(end, first_chunk, end_chunk, CHUNK)
            sums = _add_loose_items(
                tl.full((ROWS, CHANNELS), 0, zeros.dtype), start, head_end, tail_start, end,
                rows=rows, index=index, row_count=row_count,
                weights=weights, weight_index=weight_index, weight_count=weight_count, fill=fill,
                channels=channels, channel=channel, NPU=NPU,
            )  # fmt: skip
            if chunk_sums is not None:
                for chunk in range(first_chunk, end_chunk, ROWS):
                    spots, mask = chunk_rows(chunk, end_chunk, channels, channel, ROWS, CHANNELS)
                    sums += tl.load(chunk_sums + spots, mask=mask, other=0.0)
            tile = put_row(tile, segment, tl.sum(sums, 0), NPU)
    return tile, lengths


@jit
def prepare_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    chunk_sums: Pointer,
    offsets: Pointer,
    keys: OptionalPointer,
    runs: OptionalPointer,
    run_count: tl.int32,
    segments: tl.int32,
    items: tl.int32,
    rows: Pointer,
    index: Pointer,
    row_count: tl.int32,
    weights: OptionalPointer,
    weight_index: OptionalPointer,
    weight_count: tl.int32,
    fill: tl.float32,
    channels: tl.int32,
    chunk_tasks: tl.int32,
    channel_tiles: tl.int32,
    ROWS: tl.constexpr,
    CHANNELS: tl.constexpr,
    ALIGNMENT: tl.constexpr,
    CHUNK: tl.constexpr,
    LANES: tl.constexpr,
    NPU: tl.constexpr,
) -> None:
    """Sums each chunk that lies within one segment, and turns `keys`, if any, into `offsets`."""
    channels, programs = aligned(channels, ALIGNMENT), program_count(tasks, tasks_per_program)
    for task in range(tl.program_id(0), chunk_tasks, programs):
        chunk, channel = locate_chunk(task, channel_tiles, CHANNELS)
        write_chunk_sum(
            chunk_sums, chunk, is_in_one_segment(chunk, keys, runs, run_count, segments, CHUNK),
            rows=rows, index=index, row_count=row_count,
            weights=weights, weight_index=weight_index, weight_count=weight_count, fill=fill,
            channels=channels, channel=channel, ROWS=ROWS, CHANNELS=CHANNELS, CHUNK=CHUNK, NPU=NPU,
        )  # fmt: skip
    if keys is not None:
        write_all_offsets(offsets, keys, run_count, segments, runs, items, programs, LANES, NPU)


@jit
def reduce_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    result: Pointer,
    offsets: Pointer,
    chunk_sums: OptionalPointer,
    rows: Pointer,
    index: Pointer,
    row_count: tl.int32,
    weights: OptionalPointer,
    weight_index: OptionalPointer,
    weight_count: tl.int32,
    fill: tl.float32,
    channels: tl.int32,
    cap: tl.int32,
    mean: tl.int32,
    cells: tl.int32,
    cell_tiles: tl.int32,
    channel_tiles: tl.int32,
    SEGMENTS: tl.constexpr,
    ROWS: tl.constexpr,
    CHANNELS: tl.constexpr,
    ALIGNMENT: tl.constexpr,
    LINE_ALIGNMENT: tl.constexpr,
    CHUNK: tl.constexpr,
    CHANNELS_FIRST: tl.constexpr,
    NPU: tl.constexpr,
) -> None:
    """A task sums a tile of segments on chip, and writes it once.

    The result is `[segments, channels]`, or `[batches, channels, cells]` if `CHANNELS_FIRST`.
    """
    channels, cells = aligned(channels, ALIGNMENT), aligned(cells, LINE_ALIGNMENT)
    for task in range(tl.program_id(0), tasks, program_count(tasks, tasks_per_program)):
        batch, cell, channel = locate_tile(task, cell_tiles, channel_tiles, SEGMENTS, CHANNELS)
        first, count = batch * cells + cell, tl.minimum(cells - cell, SEGMENTS).to(tl.int32)
        starts = offsets + first.to(tl.int32)
        tile, lengths = sum_segments(
            widen(tl.full((SEGMENTS, CHANNELS), 0, result.dtype.element_ty)),
            starts=starts, ends=starts + 1, count=count, cap=cap,
            chunk_sums=chunk_sums, is_summed=None, rows=rows, index=index, row_count=row_count,
            weights=weights, weight_index=weight_index, weight_count=weight_count, fill=fill,
            channels=channels, channel=channel, ROWS=ROWS, CHUNK=CHUNK, NPU=NPU,
        )  # fmt: skip
        if mean != 0:
            tile = divide(tile, tl.maximum(lengths, 1)[:, None])
        width = channels - channel
        if CHANNELS_FIRST:
            start = result + ((batch * channels + channel) * cells + cell)
            spots, mask = tile_pointers(start, cells, width, cells - cell, CHANNELS, SEGMENTS)
            tl.store(spots, tl.trans(tile, 1, 0), mask=mask)
        else:
            place = first * channels + channel
            spots, mask = tile_pointers(place, channels, count, width, SEGMENTS, CHANNELS)
            tl.store(result + spots, tile, mask=mask)
