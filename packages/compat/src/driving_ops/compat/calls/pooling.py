"""BEVFusion's pooling, which OpenPCDet and DrivingSDK have adopted."""

from collections.abc import Iterable
from typing import Any

from torch import Tensor

from .. import packages
from .gradients import gradients


def sizes(grid: Iterable[Any]) -> list[Any]:
    """View transforms keep their grid in a float tensor, whose entries the binaries truncate."""
    return [size.long() if isinstance(size, Tensor) else size for size in grid]


def bev_pool(feats: Tensor, coords: Tensor, B: int, D: int, H: int, W: int) -> Tensor:
    cells = coords.int() if coords.is_floating_point() else coords
    return packages.bev_pool.bev_pool(feats, cells, *sizes((B, D, H, W)))


def channels_last(bev: Tensor) -> Tensor:
    return bev.permute(0, 2, 3, 4, 1)


# The binaries take the runs of rows that share a cell, which say nothing that the cells do not.
def bev_pool_forward(
    feats: Tensor, coords: Tensor, lengths: Tensor, starts: Tensor, *grid: int
) -> Tensor:
    return channels_last(bev_pool(feats, coords, *grid)).contiguous()


def bev_pool_backward(
    grad: Tensor, coords: Tensor, lengths: Tensor, starts: Tensor, *grid: int
) -> Tensor:
    feats = grad.new_zeros(len(coords), grad.shape[-1])
    return gradients(lambda rows: channels_last(bev_pool(rows, coords, *grid)), grad, feats)[0]


BINARY = {"bev_pool_forward": bev_pool_forward, "bev_pool_backward": bev_pool_backward}
