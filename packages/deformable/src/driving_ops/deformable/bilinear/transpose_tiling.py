"""The passes and tiles of the transposed gather. `transpose.py` explains the terms."""

import functools
from typing import NamedTuple

import torch

from .._runtime import checks
from .._runtime.accelerator.device import DeviceLimits
from .._runtime.accelerator.lanes import LaneTiling, tile_lanes
from .._runtime.accelerator.segment_tiling import OFFSET_LANES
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
# What a point keeps in registers while its square or its shares are found.
_CUDA_POINT_BYTES = 64
# The terms that a CUDA program reads in one turn: each thread looks one up.
_CUDA_TERMS = 128
# Wider rows are cut, since the neighbouring pixels of a tall tile share rows in the cache.
_CUDA_LINE_BYTES = 128
# In a taller tile, more lanes would idle beside its busiest pixel.
_MOST_PIXELS = 64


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
    in_pixels: bool = False  # otherwise a map reaches from 0 to 1
    seen_only: bool = False  # a location counts only if it lies strictly between 0 and 1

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
    steps: int  # the terms of each pixel that one turn of its loop reads
    channels: int
    channel_tiles: int  # across one group
    alignment: int


def scratch_bytes(layout: Layout, sums: torch.dtype) -> int:
    """At least what each sample of a pass takes."""
    shares = CORNERS * layout.groups * sums.itemsize
    each_point = max(_SORT_BYTES, _SORTED_BYTES + shares + ceil_div(shares * layout.depth, CHUNK))
    return layout.points * each_point + layout.keys * torch.int32.itemsize


def samples_per_pass(samples: int, layout: Layout, sums: torch.dtype, most_keys: int) -> int:
    """As few passes as the scratch and `most_keys` allow, of about the same size."""
    checks.fits_int32("4 x the points of a sample", CORNERS * layout.points)
    checks.fits_int32("2 x the heads x the levels x the pixels of a sample", layout.keys)
    most = min(SCRATCH_BYTES // scratch_bytes(layout, sums), most_keys // layout.keys)
    return ceil_div(samples, ceil_div(samples, max(most, 1)))


def tile_points(runs: int, length: int, limits: DeviceLimits) -> LaneTiling:
    """On CUDA a thread takes several points, which share its reading of the levels."""
    return tile_lanes(runs, length, limits, _CUDA_POINT_BYTES if limits.kind == "cuda" else None)


@functools.cache
def tile_sums(depth: int, dtype: torch.dtype, sums: torch.dtype, limits: DeviceLimits) -> SumTiles:
    """For a gradient of `dtype` that is added up in `sums`."""
    row = tile_gathers(0, depth, dtype, limits, live_tiles=1)
    if limits.kind == "npu":
        channels, steps = row.tile_channels, 1
        chunk_rows = tile_length(power_of_two(channels) * sums.itemsize * 6, limits)
        pixels = min(chunk_rows, _MOST_PIXELS)
    else:
        # Each element of an unaligned row takes registers for an address of its own.
        element_bytes = dtype.itemsize if row.alignment > 1 else 2 * sums.itemsize
        element_bytes = max(element_bytes, sums.itemsize // 2)  # for half rows in float64
        channels = min(row.tile_channels, _CUDA_LINE_BYTES // element_bytes)
        # A chunk has one warp, which is a quarter of a usual program.
        chunk_rows = tile_length(channels * max(element_bytes, sums.itemsize) * 8, limits)
        pixels = min(tile_length(channels * element_bytes * 16, limits), _MOST_PIXELS)
        steps = max(_CUDA_TERMS // pixels, 1)
    tiles = ceil_div(depth, channels)
    return SumTiles(min(chunk_rows, CHUNK), pixels, steps, channels, tiles, row.alignment)
