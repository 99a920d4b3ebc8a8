"""Device functions for CUDA's hash tables, which have `2**bits` places and probe them in turn."""

import triton.language as tl

from .jit import jit
from .kernel_types import Scalar, Tile


@jit
def any_lane(flags: Tile) -> Scalar:
    return tl.max(flags.to(tl.int32), 0) != 0


@jit
def home_place(key: Tile, bits: Scalar) -> Tile:
    """The first place to probe for an int64 `key`."""
    # The top bits of a product with 2^64 over the golden ratio spread neighbouring cells apart.
    return (key.to(tl.uint64) * 0x9E3779B97F4A7C15 >> (64 - bits).to(tl.uint64)).to(tl.int64)


@jit
def next_place(place: Tile, bits: Scalar) -> Tile:
    return (place + 1) & ((1 << bits) - 1)
