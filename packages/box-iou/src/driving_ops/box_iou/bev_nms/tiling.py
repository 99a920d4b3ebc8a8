"""The pure plan of suppression on an accelerator, which takes the boxes a block at a time."""

from dataclasses import dataclass

import torch

from .._runtime.accelerator.device import DeviceLimits
from .._runtime.accelerator.tiling import Split, split_tasks
from ..tiling import PairTiling, tile_pairs

BLOCK_BOXES = 2048
# The boxes that earlier blocks kept are dealt into this many shares, to give a GPU enough tasks.
KEPT_SHARES = 16


@dataclass(frozen=True)
class BlockTiling:
    """The launches for one block. Its table has a row for each share and each of its boxes."""

    first: int
    count: int
    shares: int
    earlier: Split  # a task for each share and tile of columns
    within: PairTiling
    greedy: Split


def tile_blocks(boxes: int, dtype: torch.dtype, limits: DeviceLimits) -> list[BlockTiling]:
    blocks = []
    for first in range(0, boxes, BLOCK_BOXES):
        count, shares = min(boxes - first, BLOCK_BOXES), KEPT_SHARES if first else 0
        within = tile_pairs(count, count, dtype, limits)
        earlier = split_tasks(shares * within.column_tiles, limits)
        blocks.append(BlockTiling(first, count, shares, earlier, within, split_tasks(1, limits)))
    return blocks
