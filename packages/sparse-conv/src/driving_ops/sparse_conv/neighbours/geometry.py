"""A map's sizes as the Triton kernels take them: a number for each axis, and always three axes."""

import math
from collections.abc import Sequence

from .function import ConvMap, on_three_axes
from .sizes import MAX_CELLS


def by_axis(name: str, sizes: Sequence[int], neutral: int = 1) -> dict[str, int]:
    """The arguments `<name>_z`, `<name>_y` and `<name>_x`."""
    z, y, x = on_three_axes(sizes, neutral)
    return {f"{name}_z": z, f"{name}_y": y, f"{name}_x": x}


def last_sample(*grids: Sequence[int]) -> int:
    """The highest that fits int32, and whose cells have keys on all these grids."""
    return min(MAX_CELLS // max(map(math.prod, grids)), 2**31) - 1


def window_arguments(
    kernel_size: Sequence[int],
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
) -> dict[str, int]:
    return {
        **by_axis("kernel", kernel_size),
        **by_axis("stride", stride),
        **by_axis("padding", padding, 0),
        **by_axis("dilation", dilation),
    }


def reach_arguments(call: ConvMap) -> dict[str, int]:
    """For the kernels that list the outputs that each input reaches: see `reach`."""
    # Of this many consecutive taps, only one can lead from an input to an output.
    periods = [
        1 if call.transposed else stride // math.gcd(stride, step)
        for stride, step in zip(call.stride, call.dilation, strict=True)
    ]
    return {
        **window_arguments(call.kernel_size, call.stride, call.padding, call.dilation),
        **by_axis("cells", call.shape),
        **by_axis("output_cells", call.output_shape),
        **by_axis("period", periods),
        "TRANSPOSED": call.transposed,
    }
