"""Where the outputs of a convolution lie, by convolving a dense grid. For small grids only."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional


@dataclass(frozen=True)
class Window:
    """How a kernel is laid on a grid. Each size has an entry for each axis."""

    kernel_size: Sequence[int]
    stride: Sequence[int]
    padding: Sequence[int]
    dilation: Sequence[int]
    transposed: bool = False

    @staticmethod
    def submanifold(kernel_size: Sequence[int], dilation: Sequence[int]) -> "Window":
        padding = [size // 2 * step for size, step in zip(kernel_size, dilation, strict=True)]
        return Window(kernel_size, [1] * len(kernel_size), padding, dilation)

    def convolve(self, grid: Tensor, weight: Tensor) -> Tensor:
        """`grid` is `[B, Cin, *shape]`, and `weight` `[Cout, *kernel_size, Cin]`."""
        axes, weight = len(self.kernel_size), weight.movedim(-1, 1)
        sizes = {"stride": self.stride, "padding": self.padding, "dilation": self.dilation}
        kind = "conv"
        if self.transposed:
            kind, weight = "conv_transpose", weight.transpose(0, 1)
        result: Tensor = getattr(functional, f"{kind}{axes}d")(grid, weight, **sizes)
        return result


def to_dense(rows: Tensor, coors: Tensor, shape: Sequence[int], samples: int = 1) -> Tensor:
    """`[B, C, *shape]`, zero where there is no site. B is at least `samples`."""
    samples = max([samples, *(coors[:, 0] + 1).tolist()])
    grid = rows.new_zeros(samples, *shape, rows.shape[1])
    return grid.index_put(tuple(coors.long().T), rows).movedim(-1, 1)


def read_at(grid: Tensor, coors: Tensor) -> Tensor:
    rows: Tensor = grid.movedim(1, -1)[tuple(coors.long().T)]
    return rows


def output_sites(coors: Tensor, shape: Sequence[int], window: Window) -> tuple[Tensor, list[int]]:
    """The sorted sites that `coors` reach, and their grid."""
    occupied = to_dense(torch.ones(len(coors), 1, dtype=torch.float64), coors, shape)
    reached = window.convolve(occupied, occupied.new_ones(1, *window.kernel_size, 1))[:, 0] > 0
    return reached.nonzero().int(), list(reached.shape[1:])
