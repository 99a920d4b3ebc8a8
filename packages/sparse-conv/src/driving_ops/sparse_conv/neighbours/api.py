"""The public `submanifold_map` and `conv_map`."""

from collections.abc import Sequence

import torch
from torch import Tensor

from .._runtime import checks
from . import function
from .neighbour_map import NeighbourMap
from .sizes import Sizes, count_axes, output_grid, per_axis


def submanifold_map(
    coors: Tensor, shape: Sizes, kernel_size: Sizes, dilation: Sizes = 1
) -> NeighbourMap:
    """The map of a convolution that keeps the sites: output m lies at row m of `coors`.

    Args:
        coors: int32 or int64 `[N, 1 + k]` for k = 2 or 3. A row is a site: its sample, then its
            cell on each axis of `shape`. Rows may come in any order.
        shape: the grid. Like the sizes below, it is one integer or k of them. The cells of all
            samples up to the last may number 2^62.
        kernel_size: odd on every axis, since the kernel is centred on its output.
        dilation: the distance between the kernel's taps.

    Raises:
        ValueError: on the CPU, if a site is repeated or lies outside the grid. An accelerator stays
            within its tensors, and its results around such a site mean nothing.
    """
    checks.tensors(coors=coors)
    axes = count_axes(coors)
    grid, kernel = per_axis("shape", shape, axes), per_axis("kernel_size", kernel_size, axes)
    sites, table = function.submanifold_map(
        coors, grid, kernel, per_axis("dilation", dilation, axes)
    )
    return NeighbourMap((sites, table, sites, table), (True, *kernel, *grid, *grid))


def conv_map(
    coors: Tensor,
    shape: Sizes,
    kernel_size: Sizes,
    stride: Sizes = 1,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    *,
    transposed: bool = False,
) -> NeighbourMap:
    """The map of an ordinary convolution, with an output wherever its kernel covers a site.

    Outputs are sorted by sample and then by cell. Their grid is that of torch's dense convolution
    with these sizes, or of its transposed one. The host waits once, to learn how many there are.

    `coors` and `shape` follow the rules of `submanifold_map`, and each size is one integer or k.
    """
    checks.tensors(coors=coors)
    axes = count_axes(coors)
    grid = per_axis("shape", shape, axes)
    window = (
        per_axis("kernel_size", kernel_size, axes),
        per_axis("stride", stride, axes),
        per_axis("padding", padding, axes),
        per_axis("dilation", dilation, axes),
        bool(transposed),
    )
    return map_between_grids(coors, grid, output_grid(grid, *window), *window)


def identity_map(coors: Tensor, shape: Sequence[int]) -> NeighbourMap:
    """The submanifold map of a kernel of one cell, for which no site has to be read."""
    table = torch.arange(coors.shape[0], dtype=torch.int32, device=coors.device).repeat(2, 1)
    return NeighbourMap((coors, table, coors, table), (True, *[1] * len(shape), *shape, *shape))


def map_between_grids(
    coors: Tensor,
    shape: Sequence[int],
    output_shape: Sequence[int],
    kernel_size: Sequence[int],
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    transposed: bool,
) -> NeighbourMap:
    """`conv_map` onto a grid of the caller's choice, as a layer with `output_padding` needs."""
    tensors = function.conv_map(
        coors, shape, output_shape, kernel_size, stride, padding, dilation, transposed
    )
    return NeighbourMap(tensors, (False, *kernel_size, *output_shape, *shape))
