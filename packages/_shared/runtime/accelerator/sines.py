"""Sines and cosines for CUDA that round as the CPU's do."""

import math

import triton.language as tl

from .jit import jit
from .kernel_types import Tile

# 2 / pi to 224 bits, which places any float32 within its quarter turn. A float32 times one piece of
# 28 bits is exact in float64.
_TWO_OVER_PI = 0xA2F9836E4E441529FC2757D1F534DDC0DB6295993C439041FE5163AB
_PIECES = tl.constexpr(
    tuple(math.ldexp((_TWO_OVER_PI >> (224 - bits)) % 2**28, -bits) for bits in range(28, 225, 28))
)
_QUARTER_TURN = tl.constexpr(math.pi / 2)


@jit
def _float64(number: tl.constexpr) -> Tile:
    """Triton would round a bare literal to float32."""
    return tl.full((1,), number, tl.float64)


@jit
def _series(square: Tile, FIRST_POWER: tl.constexpr) -> Tile:
    """Taylor's series in the angle's `square`: cos for `FIRST_POWER` 0, and sin / angle for 1."""
    total = _float64(1.0)
    for power in tl.static_range(FIRST_POWER + 16, FIRST_POWER, -2):
        total = 1.0 - total * square * _float64(1.0 / (power * (power - 1)))
    return total


@jit
def cos_and_sin(angle: Tile) -> tuple[Tile, Tile]:
    """Of float32 angles on CUDA, rounded from float64. NaN for an angle that is not finite.

    `tl.sin` of a float64 calls a routine that needs a stack in local memory. This needs none.
    """
    angle = angle.to(tl.float64)
    # The angle in quarter turns, as a whole number and a rest from -1/2 to 1/2.
    quarters, rest = tl.zeros(angle.shape, tl.int64), angle * 0.0
    for piece in tl.static_range(8):
        part = angle * _float64(_PIECES[piece])
        # From 2^54 on, every float64 is a multiple of 4 quarters, and so changes nothing.
        part = tl.where(tl.abs(part) < 2.0**54, part, 0.0)
        rest += part - part.to(tl.int64).to(tl.float64)
        carry = (rest + tl.where(rest < 0.0, -0.5, 0.5)).to(tl.int64)
        rest -= carry.to(tl.float64)
        quarters += part.to(tl.int64) + carry
    rest *= _float64(_QUARTER_TURN)
    cos, sin = (
        _series(rest * rest, 0).to(tl.float32),
        (rest * _series(rest * rest, 1)).to(tl.float32),
    )
    is_odd, sign = (quarters & 1) != 0, tl.where((quarters & 2) != 0, -1.0, 1.0)
    return sign * tl.where(is_odd, -sin, cos), sign * tl.where(is_odd, cos, sin)
