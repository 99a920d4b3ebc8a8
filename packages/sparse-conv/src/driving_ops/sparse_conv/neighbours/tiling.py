"""Pure plans for building neighbour maps on an accelerator."""

from dataclasses import dataclass

from .._runtime.accelerator.device import DeviceLimits
from .._runtime.accelerator.tiling import Split, ceil_div, split_tasks

_MERGE_LANES = 64  # one step of the vector unit
_MERGE_BLOCK = 32  # a longer one compares more in vain, and a shorter one takes more copies
_MERGE_STRIP = 512  # spreads the single reads of a bisection over eight tiles


def hash_bits(sites: int) -> int:
    """CUDA's table stays under a quarter full: most searches fail, and end only at a gap."""
    return (4 * sites).bit_length()


@dataclass(frozen=True)
class MergeTiling:
    """A task is one tap of a strip of sites, and starts with a bisection of the other list."""

    split: Split
    strip: int  # sites
    strips: int
    search_steps: int
    lanes: int  # the sites of a tile
    block: int  # how many of the others a tile is compared with at once


def tile_merge(taps: int, sites: int, others: int, limits: DeviceLimits) -> MergeTiling:
    strips = ceil_div(sites, _MERGE_STRIP)
    return MergeTiling(
        split=split_tasks(taps * strips, limits),
        strip=_MERGE_STRIP,
        strips=strips,
        search_steps=(others - 1).bit_length(),
        lanes=_MERGE_LANES,
        block=_MERGE_BLOCK,
    )
