"""The passes and tiles of the transposed gather. `transpose.py` explains the terms."""

import functools
from typing import NamedTuple

import torch

from .._runtime import checks
from .._runtime.accelerator.device import DeviceLimits
from .._runtime.accelerator.segment_tiling import OFFSET_LANES
from .._runtime.accelerator.sorting import DIGIT_BITS
from .._runtime.accelerator.tiling import ceil_div, power_of_two, tile_gathers, tile_length

CORNERS = 4
# A pixel reads under this many points of each square, or one sum for this many. Shorter chunks
# would lighten the first part, and longer ones the second.
CHUNK = 32
# What a pass may take, unless a single sample needs more.
SCRATCH_BYTES = 256 * 2**20
# CUDA's sort holds three int32 keys and three int64 places for each point.
_SORT_BYTES = 36
# What outlives the sort, beside shares and sums: a point's key, its place and its row.
_SORTED_BYTES = 16
# The rows that a CUDA thread asks for before it waits for the first.
_CUDA_STEPS = 4
# In a taller tile, more lanes would idle beside its busiest pixel.
_NPU_MOST_PIXELS = 64


class Layout(NamedTuple):
    """One sample's points, and the maps that they lie on.

    Locations are `[queries, heads, repeats, views, run]`. A view has `view_levels` levels, and a
    location is a point on each of them. A head has `groups` runs of `depth` channels, and a point
    has a weight for each.
    """

    queries: int
    heads: int
    repeats: int
    views: int
    run: int
    view_levels: int
    groups: int
    depth: int
    pixels: int

    @property
    def levels(self) -> int:
        return self.views * self.view_levels

    @property
    def row_locations(self) -> int:
        """The locations that share a row of the gradient."""
        return self.repeats * self.views * self.run

    @property
    def points(self) -> int:
        return self.queries * self.heads * self.row_locations * self.view_levels

    @property
    def map_keys(self) -> int:
        """Room for any level's squares, in whole tiles. A level of one line has the most."""
        return ceil_div(2 * (self.pixels + 1) + 1, OFFSET_LANES) * OFFSET_LANES

    @property
    def keys(self) -> int:
        return self.heads * self.levels * self.map_keys


class SumTiles(NamedTuple):
    """The tiles of the two kernels that read the gradient's rows."""

    chunk_rows: int  # the points of a chunk that one step reads
    pixels: int
    steps: int  # the points of each pixel that one turn of its loop reads
    channels: int
    channel_tiles: int  # across one group
    alignment: int


def scratch_bytes(layout: Layout, sums: torch.dtype) -> int:
    """At least what each sample of a pass takes."""
    shares = CORNERS * layout.groups * sums.itemsize
    each_point = max(_SORT_BYTES, _SORTED_BYTES + shares + ceil_div(shares * layout.depth, CHUNK))
    return layout.points * each_point + layout.keys * torch.int32.itemsize


def samples_per_pass(samples: int, layout: Layout, sums: torch.dtype, limits: DeviceLimits) -> int:
    """As few passes as the scratch allows, of about the same size."""
    checks.fits_int32("4 x the points of a sample", CORNERS * layout.points)
    checks.fits_int32("2 x the heads x the levels x the pixels of a sample", layout.keys)
    most = SCRATCH_BYTES // scratch_bytes(layout, sums)
    if limits.kind == "npu":
        most = min(most, 2**DIGIT_BITS // layout.keys)  # larger keys would take two sorts
    return ceil_div(samples, ceil_div(samples, max(most, 1)))


@functools.cache
def tile_sums(depth: int, dtype: torch.dtype, sums: torch.dtype, limits: DeviceLimits) -> SumTiles:
    """For a gradient of `dtype` that is added up in `sums`."""
    row = tile_gathers(0, depth, dtype, limits, live_tiles=1)
    width = power_of_two(row.tile_channels)
    if limits.kind == "npu":
        chunk_rows = tile_length(width * sums.itemsize * 6, limits)
        pixels = min(tile_length(width * sums.itemsize * 6, limits), _NPU_MOST_PIXELS)
        steps = 1
    else:
        # A chunk has one warp, which is a quarter of a usual program.
        chunk_rows = tile_length(width * sums.itemsize * 8, limits)
        # One 128-bit access for each thread and step, or as many elements if rows are unaligned.
        element_bytes = dtype.itemsize if row.alignment > 1 else sums.itemsize
        pixels = min(tile_length(width * element_bytes * 16, limits), 64)
        steps = _CUDA_STEPS
    return SumTiles(
        min(chunk_rows, CHUNK), pixels, steps, row.tile_channels, row.channel_tiles, row.alignment
    )
