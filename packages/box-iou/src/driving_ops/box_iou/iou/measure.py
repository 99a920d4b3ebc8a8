"""What `mode` and `z_origin` ask for, as the numbers that every backend takes."""

from typing import NamedTuple

from .._runtime import checks
from .._runtime.z_origin import origin_level

_DIVISORS = {"iou": (1.0, 1.0, 0.0), "iof": (1.0, 0.0, 0.0), "overlap": (0.0, 0.0, 1.0)}


class Measure(NamedTuple):
    """intersection / (of_a * a + of_b * (b - intersection) + constant), of areas or volumes."""

    uses_height: int  # 0 or 1
    of_a: float
    of_b: float
    constant: float
    origin_level: float  # the share of a box's height that lies below its z


def measure_of(mode: object, z_origin: str | None) -> Measure:
    """With no `z_origin`, the boxes are seen from above."""
    of_a, of_b, constant = checks.choice("mode", mode, _DIVISORS)
    if z_origin is None:
        return Measure(0, of_a, of_b, constant, 0.0)
    return Measure(1, of_a, of_b, constant, origin_level(z_origin))
