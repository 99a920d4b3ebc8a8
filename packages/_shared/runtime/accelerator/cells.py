"""The device functions that put a point in a voxel, exactly as the CPU does."""

import triton.language as tl

from .jit import jit


@jit
def axis_cell(
    coordinate: tl.tensor, low: tl.tensor, size: tl.tensor, cells: tl.tensor, TRUNC: tl.constexpr
) -> tl.tensor:
    """The int32 cell on one axis, or -1 outside the grid and for NaN and infinities."""
    position = tl.div_rn(coordinate.to(tl.float32) - low, size)
    # The conversion below rounds toward zero, which is `floor` once negatives are gone.
    if TRUNC:  # noqa: SIM108
        from_first_cell = position > -1.0
    else:
        from_first_cell = position >= 0.0
    # An axis has at most 2^24 cells, so their count is exact in float32.
    inside = from_first_cell & (position < cells.to(tl.float32))
    return tl.where(inside, position, -1.0).to(tl.int32)


@jit
def point_cells(
    points: tl.tensor,
    present: tl.tensor,
    low_x: tl.tensor,
    low_y: tl.tensor,
    low_z: tl.tensor,
    size_x: tl.tensor,
    size_y: tl.tensor,
    size_z: tl.tensor,
    cells_x: tl.tensor,
    cells_y: tl.tensor,
    cells_z: tl.tensor,
    TRUNC: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor, tl.tensor, tl.tensor]:
    """`(x, y, z, kept)` for pointers to the points' x; a cell means nothing unless it is kept."""
    x = axis_cell(tl.load(points, mask=present, other=0.0), low_x, size_x, cells_x, TRUNC)
    y = axis_cell(tl.load(points + 1, mask=present, other=0.0), low_y, size_y, cells_y, TRUNC)
    z = axis_cell(tl.load(points + 2, mask=present, other=0.0), low_z, size_z, cells_z, TRUNC)
    # No other cell has the bits of -1, and equality is the NPU's one int32 vector comparison.
    return x, y, z, present & ((x | y | z) != -1)
