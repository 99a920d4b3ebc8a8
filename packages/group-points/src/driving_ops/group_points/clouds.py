"""The argument checks that the ops on clouds share."""

from typing import Any

from torch import Tensor

from ._runtime import checks


def check_cloud(name: str, xyz: Tensor) -> None:
    """`xyz` is already known to be `[B, N, 3]` or `[N, 3]`."""
    checks.float_dtype(name, xyz)
    checks.fits_int32(f"the number of points in {name}", xyz.numel() // 3)


def check_count(name: str, count: int, minimum: int) -> None:
    checks.at_least(name, count, minimum)
    checks.fits_int32(name, count)


def check_search(xyz: Tensor, center_xyz: Tensor) -> None:
    checks.shapes(("xyz", xyz, ("B", "N", 3)), ("center_xyz", center_xyz, ("B", "M", 3)))
    check_cloud("xyz", xyz)
    check_cloud("center_xyz", center_xyz)


def batch_counts(**counts: Any) -> tuple[Tensor, Tensor] | None:
    """A public call's two count arguments, or None if it has neither and so takes a plain batch."""
    first, second = counts.values()
    if first is None and second is None:
        return None
    checks.tensors(**counts)
    return first, second


def check_batch_counts(**counts: Tensor) -> None:
    """The `[B]` row counts of stacked clouds. The CPU kernels check their values."""
    checks.shapes(*[(name, tensor, ("B",)) for name, tensor in counts.items()])
    for name, tensor in counts.items():
        checks.index_dtype(name, tensor)
