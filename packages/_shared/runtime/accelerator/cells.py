"""The device function that puts a point in a voxel, exactly as the CPU does."""

import triton.language as tl

from .jit import jit
from .kernel_types import Scalar, Tile


@jit
def axis_cell(
    coordinate: Tile,
    low: Scalar,
    end: Scalar,
    size: Scalar,
    cells: Scalar,
    TRUNC: tl.constexpr,
) -> Tile:
    """The int32 cells on one axis of a `VoxelGrid`: -1 outside it, and for NaN and infinities."""
    coordinate = coordinate.to(tl.float32)
    # Differences are compared with zero, since an NPU spends a tile of its buffer on every
    # different number that it compares with.
    offset = coordinate - low
    position = tl.div_rn(offset, size)
    if TRUNC:  # noqa: SIM108
        from_first_cell = position > -1.0
    else:
        from_first_cell = offset >= 0.0
    # The conversion rounds toward zero, which is `floor` once negatives are gone.
    cell = tl.where(from_first_cell & (coordinate - end < 0.0), position, -1.0).to(tl.int32)
    # Just below the end, the quotient can round up to `cells`.
    return tl.minimum(cell, cells - 1)


@jit
def is_in_grid(x: Tile, y: Tile, z: Tile) -> Tile:
    """Whether none of three results of `axis_cell` is -1."""
    # -1 has every bit set. Unlike `<`, equality is vector code under every NPU compiler.
    return (x | y | z) != -1
