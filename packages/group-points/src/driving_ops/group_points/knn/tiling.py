"""How the neighbour searches are cut up for an accelerator."""

from dataclasses import dataclass

from .._runtime.accelerator.device import DeviceLimits
from .._runtime.accelerator.tiling import Split, ceil_div, split_tasks, tile_length

# A distance, the differences that it comes from, and the masks and indices that choose by it.
_BYTES_PER_PAIR = 32
_TILE_POINTS = 128
_TILE_SLOTS = 64


@dataclass(frozen=True)
class SearchTiling:
    """A task takes a tile of centres past the whole cloud, a tile of points at a time.

    It keeps up to `tile_slots` neighbours of each centre on chip, and makes another pass for more.
    """

    split: Split
    tile_centres: int
    tile_points: int
    tile_slots: int
    centre_tiles: int


def tile_search(batches: int, centres: int, limits: DeviceLimits) -> SearchTiling:
    tile_centres = tile_length(_BYTES_PER_PAIR * _TILE_POINTS, limits)
    centre_tiles = ceil_div(centres, tile_centres)
    return SearchTiling(
        split=split_tasks(batches * centre_tiles, limits),
        tile_centres=tile_centres,
        tile_points=_TILE_POINTS,
        tile_slots=_TILE_SLOTS,
        centre_tiles=centre_tiles,
    )
