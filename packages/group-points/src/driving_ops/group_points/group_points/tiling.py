"""How grouping is cut up for an accelerator."""

from dataclasses import dataclass

import torch

from .._runtime.accelerator.device import DeviceLimits
from .._runtime.accelerator.lanes import LANE_BYTES
from .._runtime.accelerator.tiling import (
    RowTiling,
    Split,
    line_alignment,
    power_of_two,
    split_tasks,
    tile_gathers,
    tile_length,
)
from ..cloud_tiling import cloud_tasks

_FEWEST_SLOTS = 16
_MOST_SLOTS = 256
_FEW_CHANNELS = 4


@dataclass(frozen=True)
class GroupTiling:
    """A task gathers a tile of rows, one for each slot, and writes it transposed."""

    tile: RowTiling
    line_alignment: int
    warps: int


@dataclass(frozen=True)
class KeyTiling:
    """A task finds the keys of `lanes` slots of one cloud."""

    split: Split
    lanes: int


def tile_grouping(
    batches: int,
    channels: int,
    slots: int,
    dtype: torch.dtype,
    limits: DeviceLimits,
    *,
    weighted: bool = False,
    stacked: bool = False,
) -> GroupTiling:
    """Each `stacked` group counts as a batch entry, so its few slots set the tile's height."""
    # The NPU transposes through padded copies of the tile.
    live_tiles = (6 if limits.kind == "npu" else 2) * (2 if weighted else 1)
    most_slots = _MOST_SLOTS
    if stacked:
        most_slots = min(max(power_of_two(slots), _FEWEST_SLOTS), _MOST_SLOTS)
    tile = tile_gathers(
        slots, channels, dtype, limits, live_tiles=live_tiles, batches=batches, most_rows=most_slots
    )
    # Without wide loads, a thread keeps three addresses and weights for each value of a tile.
    is_crowded = weighted and tile.alignment == 1 and tile.tile_channels > _FEW_CHANNELS
    return GroupTiling(tile, line_alignment(slots, dtype, limits), warps=8 if is_crowded else 4)


def tile_keys(clouds: int, slots: int, limits: DeviceLimits, *, stacked: bool) -> KeyTiling:
    """`slots` is the total over all the clouds."""
    lanes = tile_length(LANE_BYTES[limits.kind], limits)
    return KeyTiling(split_tasks(cloud_tasks(clouds, slots, lanes, stacked=stacked), limits), lanes)
