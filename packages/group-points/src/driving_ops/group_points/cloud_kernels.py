"""Device functions on one cloud's `[3, N]` planes."""

import triton.language as tl

from ._runtime.accelerator.jit import jit, lanes_left


@jit
def load_points(
    planes: tl.tensor, first: tl.tensor, points: tl.tensor, LANES: tl.constexpr
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """`LANES` points from `first` on. Those past the end are NaN, and so near to nothing."""
    present = lanes_left(first, points, LANES)
    xs = planes + first + tl.arange(0, LANES)
    return (
        tl.load(xs, mask=present, other=float("nan")),
        tl.load(xs + points, mask=present, other=float("nan")),
        tl.load(xs + points + points, mask=present, other=float("nan")),
    )


@jit
def squared_length(x: tl.tensor, y: tl.tensor, z: tl.tensor) -> tl.tensor:
    """Summed in the order that every backend uses."""
    return x * x + y * y + z * z
