"""The gradient of `features` on CUDA and the NPU."""

from torch import Tensor

from ..bilinear.transpose import spread
from ..bilinear.transpose_tiling import Layout
from . import function


@function.features_grad.on_accelerator
def features_grad(call: function.FeaturesGrad) -> Tensor:
    _, anchors, points, cameras, levels, groups = call.weights.shape
    layout = Layout(
        queries=anchors,
        heads=1,
        repeats=points,
        views=cameras,
        run=1,
        view_levels=levels,
        groups=groups,
        depth=call.grad.shape[2] // groups,
        pixels=call.pixels,
        seen_only=True,
    )
    return spread(call.allocate(), call.grad, call.points, layout)
