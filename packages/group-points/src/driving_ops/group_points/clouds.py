"""What the ops on coordinates share."""

from torch import Tensor

from ._runtime import checks


def check_cloud(name: str, xyz: Tensor) -> None:
    """`xyz` is already known to be `[B, N, 3]`."""
    checks.float_dtype(name, xyz)
    checks.fits_int32(f"the number of points in {name}", xyz.shape[0] * xyz.shape[1])


def check_count(name: str, count: int, minimum: int) -> None:
    checks.at_least(name, count, minimum)
    checks.fits_int32(name, count)


def check_search(xyz: Tensor, center_xyz: Tensor) -> None:
    checks.shapes(("xyz", xyz, ("B", "N", 3)), ("center_xyz", center_xyz, ("B", "M", 3)))
    check_cloud("xyz", xyz)
    check_cloud("center_xyz", center_xyz)
