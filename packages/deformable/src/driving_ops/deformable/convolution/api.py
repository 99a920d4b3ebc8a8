"""The public `deform_conv2d`."""

from typing import Any, SupportsIndex

from torch import Tensor

from .._runtime import checks
from .._runtime.conv_precision import as_autocast_wants
from . import function


def deform_conv2d(
    input: Tensor,
    offset: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: SupportsIndex | checks.Numbers = 1,
    padding: SupportsIndex | checks.Numbers = 0,
    dilation: SupportsIndex | checks.Numbers = 1,
    mask: Tensor | None = None,
) -> Tensor:
    """`[B, Cout, h, w]`: a convolution whose taps are each moved by an offset, as in torchvision.

    Sampling is bilinear, with zeros outside the map. A tap whose offset is not finite, or whose
    four pixels are all outside, adds nothing and gets no gradient.

    Args:
        input: `[B, Cin, H, W]`.
        offset: `[B, G * kh * kw * 2, h, w]`: for each group and tap, (dy, dx) in pixels. Each of
            the G groups moves a run of Cin / G channels.
        weight: `[Cout, Cin / groups, kh, kw]`, in the dtype of `input`. Under autocast both take
            its dtype, while `offset` and `mask` keep theirs.
        bias: `[Cout]`.
        stride, padding, dilation: one integer, or one each for the height and the width.
        mask: `[B, G * kh * kw, h, w]`, which scales each tap.

    All five tensors have a first derivative.
    """
    checks.tensors(input=input, offset=offset, weight=weight)
    if bias is not None:
        checks.tensors(bias=bias)
        bias = as_autocast_wants(bias)
    if mask is not None:
        checks.tensors(mask=mask)
    return function.convolution(
        as_autocast_wants(input),
        offset,
        as_autocast_wants(weight),
        bias,
        mask,
        _pair("stride", stride),
        _pair("padding", padding),
        _pair("dilation", dilation),
    )


def _pair(name: str, given: Any) -> list[int]:
    if isinstance(given, (list, tuple)) or getattr(given, "ndim", 0) > 0:
        return checks.integers(name, given, 2)
    return [checks.integer(name, given)] * 2
