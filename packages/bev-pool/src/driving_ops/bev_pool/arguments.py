"""Internal: the arguments that this package's ops have in common."""

from collections.abc import Sequence
from typing import Any, Protocol

import torch
from torch import Tensor

from ._runtime import checks


class _Array(Protocol):
    def tolist(self) -> Any: ...


# A list, tuple, NumPy array or tensor.
Numbers = Sequence[Any] | _Array


def check_extent(name: str, sizes: Sequence[int]) -> None:
    """The sizes of a grid or a frustum, whose cells or points are numbered in int32."""
    count = 1
    for size in sizes:
        # One empty axis must not excuse the others.
        if (size <= 0) is not True:
            count *= size
        elif size < 0:
            raise ValueError(f"{name} must not be negative, got {list(sizes)}")
    if (count > checks.MAX_ITEMS) is True:
        raise ValueError(f"the product of {name} must be at most 2^31 - 1, got {list(sizes)}")


def check_leading_sizes(name: str, tensor: Tensor, dims: int) -> None:
    """`check_extent` of a tensor's first `dims` sizes, which its element count usually settles."""
    count = tensor.numel()
    if (count > 0) is not True or (count > checks.MAX_ITEMS) is True:
        check_extent(name, tensor.shape[:dims])


def promoted(depth: Tensor, feat: Tensor) -> tuple[Tensor, Tensor]:
    """Both in the dtype of their product; autograd takes each gradient back to its own."""
    if depth.dtype == feat.dtype:
        return depth, feat
    checks.features("depth", depth)
    checks.features("feat", feat)
    _check_lifted_sizes(depth, feat)  # before the conversion allocates for them
    dtype = torch.promote_types(depth.dtype, feat.dtype)
    return depth.to(dtype), feat.to(dtype)


def check_lifted(depth: Tensor, feat: Tensor) -> None:
    """Five-dimensional `depth` and `feat`, after `promoted`."""
    checks.features("depth", depth)
    checks.dtype("feat", feat, depth.dtype)
    _check_lifted_sizes(depth, feat)


def _check_lifted_sizes(depth: Tensor, feat: Tensor) -> None:
    check_leading_sizes("the sizes of depth", depth, 5)
    check_leading_sizes("the first four sizes of feat", feat, 4)


def check_map_gradient(grad: Tensor, feat: Tensor) -> None:
    checks.dtype("grad", grad, feat.dtype)
    checks.shapes(("grad", grad, ("B", feat.shape[-1], "D", "H", "W")))
    check_extent("the grid of grad", map_grid(grad))


def map_grid(bev: Tensor) -> tuple[int, ...]:
    """`(B, D, H, W)` of a `[B, C, D, H, W]` map."""
    return bev.shape[0], *bev.shape[2:]


def empty_gradients(grad: Tensor, depth: Tensor, feat: Tensor, *_: object) -> tuple[Tensor, Tensor]:
    return depth.new_empty(size=depth.shape), feat.new_empty(size=feat.shape)


def nothing_pooled(grad: Tensor, depth: Tensor, feat: Tensor) -> bool:
    """Whether both gradients are zero because a tensor is empty."""
    return 0 in (grad.numel(), depth.numel(), feat.numel())


def zero_gradients(depth: Tensor, feat: Tensor) -> tuple[Tensor, Tensor]:
    return depth.new_zeros(depth.shape), feat.new_zeros(feat.shape)
