"""The order in which sums and maxima visit the items of segments. Nothing here reads a feature.

A task owns a tile of consecutive segments. If those are short and about equally long, they advance
together: each step reads one item of every segment. Otherwise they take turns, and each step reads
`ROWS` items of one segment.

A crowded segment would keep its owner busy long after the other programs. So all items are cut into
chunks of `CHUNK`, and a first launch reduces each chunk that lies within one segment. The owner
then reads those chunks' totals, and only the loose items before and after them.

Crowded segments tend to lie side by side, so consecutive tasks go to different programs.
"""

import triton.language as tl

from .index_kernels import count_below, is_less, write_offsets
from .jit import jit, lanes_left
from .kernel_types import OptionalPointer, Pointer, Scalar, Tile
from .row_kernels import tile_pointers


@jit
def _ceil_div(count: Scalar, size: tl.constexpr) -> Scalar:
    """`(count + size - 1) // size` would overflow near the largest int32."""
    return count // size + tl.minimum(count % size, 1)


@jit
def locate_chunk(
    task: Scalar, channel_tiles: Scalar, CHANNELS: tl.constexpr
) -> tuple[Scalar, Scalar]:
    """The chunk and the 64-bit first channel of a task of the first launch."""
    number = tl.cast(task, tl.int32)
    return number // channel_tiles, (number % channel_tiles).to(tl.int64) * CHANNELS


@jit
def is_in_one_segment(
    chunk: Scalar,
    keys: OptionalPointer,
    runs: OptionalPointer,
    run_count: Scalar,
    segments: Scalar,
    CHUNK: tl.constexpr,
) -> Scalar:
    """Whether all the items of `chunk` belong to one segment.

    `runs` has the `run_count + 1` borders between segments. Without it, `keys` has each item's
    segment, and a key outside `[0, segments)` means none.
    """
    start = chunk * CHUNK
    if runs is None:
        key = tl.load(keys + start)
        owner = tl.where(key == tl.load(keys + start + (CHUNK - 1)), key, -1)
        owners = segments
    else:
        next_run = count_below(runs, start * 0, run_count, start + 1)
        owner = tl.where(tl.load(runs + next_run) >= start + CHUNK, next_run - 1, -1)
        owners = run_count
    return (owner >= 0) & (owner < owners)


@jit
def write_all_offsets(
    offsets: Pointer,
    keys: Pointer,
    key_count: Scalar,
    groups: Scalar,
    run_offsets: OptionalPointer,
    items: Scalar,
    programs: Scalar,
    LANES: tl.constexpr,
    NPU: tl.constexpr,
) -> None:
    """This program's share of the `[groups + 1]` offsets of a `SortedKeys`."""
    for task in range(tl.program_id(0), groups // LANES + 1, programs):
        tile = tl.cast(task, tl.int32)
        write_offsets(offsets, tile, keys, key_count, groups, run_offsets, items, LANES, NPU)


@jit
def chunk_row(
    chunk: Scalar, channels: Scalar, channel: Scalar, CHANNELS: tl.constexpr
) -> tuple[Tile, Tile]:
    """Offsets and mask of one chunk's totals, in a `[chunks, channels]` tensor."""
    spots = chunk.to(tl.int64) * channels + channel + tl.arange(0, CHANNELS)
    return spots, lanes_left(channel, channels, CHANNELS)


@jit
def chunk_rows(
    chunk: Scalar,
    end_chunk: Scalar,
    channels: Scalar,
    channel: Scalar,
    ROWS: tl.constexpr,
    CHANNELS: tl.constexpr,
) -> tuple[Tile, Tile]:
    """`chunk_row` for the `ROWS` chunks from `chunk`, masked from `end_chunk` on."""
    place = tl.cast(chunk, tl.int64) * channels + channel
    chunks, width = end_chunk - chunk, channels - channel
    spots, mask = tile_pointers(place, channels, chunks, width, ROWS, CHANNELS)
    return spots, mask


@jit
def read_segments(
    starts: Pointer, ends: Pointer, count: Scalar, cap: Scalar, SEGMENTS: tl.constexpr
) -> tuple[Tile, Tile]:
    """The first items and the capped lengths of `count` segments. Further lanes are empty."""
    lanes, present = tl.arange(0, SEGMENTS), lanes_left(0, count, SEGMENTS)
    first_items = tl.load(starts + lanes, mask=present, other=0)
    lengths = tl.load(ends + lanes, mask=present, other=0) - first_items
    return first_items, tl.minimum(lengths, cap)


@jit
def choose_walk(
    lengths: Tile, count: Scalar, ROWS: tl.constexpr, CHUNK: tl.constexpr
) -> tuple[Scalar, Scalar]:
    """How many steps `count` segments take together, and how many turns. One of the two is 0.

    They advance together if none can hold a chunk, and if that fills no more lanes than turns do.
    """
    short_lengths = tl.minimum(lengths, CHUNK)
    longest = tl.max(short_lengths, 0)
    lanes_in_turns = tl.sum((short_lengths + (ROWS - 1)) & -ROWS, 0)
    together = (longest < CHUNK) & (longest * lengths.shape[0] <= lanes_in_turns)
    return tl.where(together, longest, 0), tl.where(together, 0, count)


@jit
def items_together(step: Scalar, first_items: Tile, lengths: Tile) -> tuple[Tile, Tile]:
    """Each segment's item at `step`, and whether it has one. One that has none names item 0."""
    live = is_less(tl.arange(0, lengths.shape[0]) * 0 + step, lengths)
    return tl.where(live, first_items + step, 0), live


@jit
def whole_chunks(start: Scalar, end: Scalar, CHUNK: tl.constexpr) -> tuple[Scalar, Scalar]:
    """The range of chunks that lie wholly within the items `start` to `end`."""
    return _ceil_div(start, CHUNK), end // CHUNK


@jit
def loose_borders(
    end: Scalar, first_chunk: Scalar, end_chunk: Scalar, CHUNK: tl.constexpr
) -> tuple[Scalar, Scalar]:
    """Where a segment's head ends and its tail starts. With no chunks, it is all head."""
    has_chunks = first_chunk < end_chunk
    head_end = tl.where(has_chunks, first_chunk * CHUNK, end)
    return head_end, tl.where(has_chunks, end_chunk * CHUNK, end)


@jit
def loose_steps(
    start: Scalar, head_end: Scalar, tail_start: Scalar, end: Scalar, ROWS: tl.constexpr
) -> Scalar:
    """The steps that cover a segment's head and then its tail.

    One loop takes both: with a loop for each, the NPU would pad every total to 32 bytes.
    """
    return _ceil_div(head_end - start, ROWS) + _ceil_div(end - tail_start, ROWS)


@jit
def loose_items(
    step: Scalar,
    start: Scalar,
    head_end: Scalar,
    tail_start: Scalar,
    end: Scalar,
    ROWS: tl.constexpr,
) -> tuple[Tile, Tile, Tile]:
    """The items of one of the `loose_steps`, and which of them exist, in two forms.

    The first form masks a load, since the NPU turns only a plain `<` into a shorter copy. The
    second is for arithmetic, where `<` would be scalar code.
    """
    head_steps = _ceil_div(head_end - start, ROWS)
    in_head = step < head_steps
    first = tl.where(in_head, start, tail_start - head_steps * ROWS) + step * ROWS
    left = tl.minimum(tl.where(in_head, head_end, end) - first, ROWS)
    lanes = tl.arange(0, ROWS)
    return first + lanes, lanes < left, is_less(lanes, left)
