"""The gradient of `value` on CUDA and the NPU."""

from torch import Tensor

from ..bilinear.transpose import spread
from ..bilinear.transpose_tiling import Layout
from . import function


@function.value_grad.on_accelerator
def value_grad(call: function.ValueGrad) -> Tensor:
    _, queries, heads, levels, points = call.attention_weights.shape
    # Each level has locations of its own, and so is a view with one level.
    layout = Layout(
        queries=queries,
        heads=heads,
        repeats=1,
        views=levels,
        run=points,
        view_levels=1,
        groups=1,
        depth=call.grad.shape[3],
        pixels=call.pixels,
        in_pixels=call.in_pixels,
    )
    return spread(call.allocate(), call.grad, call.points, layout)
