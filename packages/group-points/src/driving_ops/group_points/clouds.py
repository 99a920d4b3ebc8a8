"""What the ops on coordinates share."""

from torch import Tensor

from ._runtime import checks


def check_cloud(name: str, xyz: Tensor) -> None:
    """`xyz` is already known to be `[B, N, 3]`."""
    checks.floats(name, xyz)
    checks.countable(f"the number of points in {name}", xyz.shape[0] * xyz.shape[1])


def check_count(name: str, count: int, minimum: int) -> None:
    checks.at_least(name, count, minimum)
    checks.countable(name, count)


def planes(xyz: Tensor) -> Tensor:
    """Contiguous float32 `[B, 3, N]`, from which an accelerator reads each axis in one piece."""
    return xyz.float().transpose(1, 2).contiguous()
