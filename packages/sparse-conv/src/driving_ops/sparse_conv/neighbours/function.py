"""The ops that build neighbour maps. tables.py describes their tables."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from .._runtime import checks, native
from .._runtime.operator import Call, Operator, unknown_length
from .sizes import check_grid, check_kernel, check_sizes, count_axes


def _new_sites(coors: Tensor, count: int) -> Tensor:
    return coors.new_empty(count, coors.shape[1], dtype=torch.int32)


def _new_table(coors: Tensor, kernel_size: Sequence[int], count: int) -> Tensor:
    return checks.new_result(coors, (math.prod(kernel_size) + 1, count), "kernel_size", torch.int32)


def on_three_axes(sizes: Sequence[int], neutral: int = 1) -> list[int]:
    """The kernels take a plane as a grid of depth 1."""
    return [neutral, *sizes][-3:]


@dataclass
class SubmanifoldMap(Call[tuple[Tensor, Tensor]]):
    """Gives the sites as int32, and the table."""

    schema = (
        "submanifold_map(Tensor coors, SymInt[] shape, SymInt[] kernel_size, SymInt[] dilation) "
        "-> (Tensor, Tensor)"
    )
    coors: Tensor
    shape: Sequence[int]
    kernel_size: Sequence[int]
    dilation: Sequence[int]

    def check(self) -> None:
        axes = count_axes(self.coors)
        check_grid("shape", self.shape, axes)
        check_kernel(self.kernel_size, self.dilation, axes)
        if any(checks.known_true(size % 2 == 0) for size in self.kernel_size):
            raise ValueError(
                f"kernel_size must be odd in a submanifold map, got {list(self.kernel_size)}"
            )

    def allocate(self) -> tuple[Tensor, Tensor]:
        count = self.coors.shape[0]
        return _new_sites(self.coors, count), _new_table(self.coors, self.kernel_size, count)

    def cpu(self) -> tuple[Tensor, Tensor]:
        sites, table = self.allocate()
        native.call(
            "submanifold_map",
            self.coors.contiguous(),
            *on_three_axes(self.shape),
            *on_three_axes(self.kernel_size),
            *on_three_axes(self.dilation),
            sites,
            table,
        )
        return sites, table


@dataclass
class ConvMap(Call[tuple[Tensor, Tensor, Tensor, Tensor]]):
    """Gives the output sites, the table, the input sites as int32, and the reverse table.

    Tap t joins an input cell i and an output cell o on an axis where
    `i = o * stride - padding + t * dilation`. If `transposed`, i and o change places.
    """

    schema = (
        "conv_map(Tensor coors, SymInt[] shape, SymInt[] output_shape, SymInt[] kernel_size, "
        "SymInt[] stride, SymInt[] padding, SymInt[] dilation, bool transposed) "
        "-> (Tensor, Tensor, Tensor, Tensor)"
    )
    coors: Tensor
    shape: Sequence[int]
    output_shape: Sequence[int]
    kernel_size: Sequence[int]
    stride: Sequence[int]
    padding: Sequence[int]
    dilation: Sequence[int]
    transposed: bool

    def check(self) -> None:
        axes = count_axes(self.coors)
        check_grid("shape", self.shape, axes)
        check_kernel(self.kernel_size, self.dilation, axes)
        check_sizes("stride", self.stride, axes)
        check_sizes("padding", self.padding, axes, least=0)
        check_grid("the outputs' shape", self.output_shape, axes)

    def allocate(self) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        return *self.allocate_for(unknown_length()), *self.allocate_for(self.coors.shape[0])

    def allocate_for(self, count: int) -> tuple[Tensor, Tensor]:
        """The sites and the table of one side."""
        return _new_sites(self.coors, count), _new_table(self.coors, self.kernel_size, count)

    def most_taps_per_axis(self) -> list[int]:
        """Through how many taps one input cell can reach an output."""
        if self.transposed:
            return list(self.kernel_size)
        sizes = zip(self.kernel_size, self.stride, self.dilation, strict=True)
        return [-(-size * math.gcd(stride, step) // stride) for size, stride, step in sizes]

    def cpu(self) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        input_sites, reverse = self.allocate_for(self.coors.shape[0])
        most_pairs = self.coors.shape[0] * math.prod(self.most_taps_per_axis())
        checks.fits_int32("the rows of coors times the outputs that each can reach", most_pairs)
        keys = self.coors.new_empty(most_pairs, dtype=torch.int64)
        output_grid = on_three_axes(self.output_shape)
        count = native.call(
            "find_outputs",
            self.coors.contiguous(),
            *on_three_axes(self.shape),
            *output_grid,
            *on_three_axes(self.kernel_size),
            *on_three_axes(self.stride),
            *on_three_axes(self.padding, 0),
            *on_three_axes(self.dilation),
            self.transposed,
            input_sites,
            reverse,
            keys,
        )
        sites, table = self.allocate_for(count)
        native.call("describe_outputs", keys, *output_grid, reverse, sites, table)
        return sites, table, input_sites, reverse


submanifold_map = Operator(SubmanifoldMap, differentiable=False)
conv_map = Operator(ConvMap, differentiable=False)
