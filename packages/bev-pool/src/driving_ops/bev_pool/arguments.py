"""Internal: the arguments that this package's ops have in common."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ._runtime import checks
from ._runtime.operator import Call


def check_extent(name: str, sizes: Sequence[int]) -> None:
    """Refuses sizes of a grid or a frustum whose cells or points int32 could not number."""
    count = 1
    for size in sizes:
        if checks.known_true(size < 0):
            raise ValueError(f"{name} must not be negative, got {list(sizes)}")
        # Kernels multiply some sizes without the others, so a zero must not hide a huge product.
        if not checks.known_true(size == 0):
            count *= size
    if checks.known_true(count > checks.MAX_ITEMS):
        raise ValueError(f"the product of {name} must be at most 2^31 - 1, got {list(sizes)}")


def promoted(depth: Tensor, feat: Tensor) -> tuple[Tensor, Tensor]:
    """Both in the dtype of their product; autograd takes each gradient back to its own."""
    if depth.dtype == feat.dtype:
        return depth, feat
    checks.feature_dtype("depth", depth)
    checks.feature_dtype("feat", feat)
    _check_lifted_sizes(depth, feat)  # before the conversion allocates for them
    dtype = torch.promote_types(depth.dtype, feat.dtype)
    return depth.to(dtype), feat.to(dtype)


def check_lifted(depth: Tensor, feat: Tensor) -> None:
    """Checks the dtypes and sizes of `depth` and `feat`, which `promoted` gave one dtype."""
    checks.feature_dtype("depth", depth)
    checks.dtype("feat", feat, depth.dtype)
    _check_lifted_sizes(depth, feat)


def _check_lifted_sizes(depth: Tensor, feat: Tensor) -> None:
    check_extent("the sizes of depth", depth.shape)
    check_extent("the first four sizes of feat", feat.shape[:4])


def map_grid(bev: Tensor) -> tuple[int, ...]:
    """`(B, D, H, W)` of a `[B, C, D, H, W]` map."""
    return bev.shape[0], *bev.shape[2:]


@dataclass
class WeightedPoolBackward(Call[tuple[Tensor, Tensor]]):
    """What the gradients of `bev_pool_v2`, `bev_pool_v3` and `splat` have in common."""

    grad: Tensor
    depth: Tensor
    feat: Tensor

    def check(self) -> None:
        checks.dtype("grad", self.grad, self.feat.dtype)
        checks.shapes(("grad", self.grad, ("B", self.feat.shape[-1], "D", "H", "W")))
        check_extent("the grid of grad", map_grid(self.grad))

    def allocate(self) -> tuple[Tensor, Tensor]:
        return self.depth.new_empty(*self.depth.shape), self.feat.new_empty(*self.feat.shape)

    def is_empty(self) -> bool:
        return 0 in (self.grad.numel(), self.depth.numel(), self.feat.numel())

    def zeros(self) -> tuple[Tensor, Tensor]:
        grad_depth, grad_feat = self.allocate()
        return grad_depth.zero_(), grad_feat.zero_()
