"""Where on a box its z lies."""

from . import checks

_ORIGIN_LEVELS = {"bottom": 0.0, "center": 0.5}


def origin_level(z_origin: object) -> float:
    """The share of a box's height that lies below its z."""
    return checks.choice("z_origin", z_origin, _ORIGIN_LEVELS)
