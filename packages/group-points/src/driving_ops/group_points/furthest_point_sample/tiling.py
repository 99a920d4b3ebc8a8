"""How sampling is cut up for an accelerator."""

from dataclasses import dataclass
from typing import Literal

from .._runtime.accelerator.device import DeviceLimits
from .._runtime.accelerator.tiling import Split, ceil_div, power_of_two, split_tasks

Variant = Literal["resident", "streaming", "sweeping", "stepping"]

# Each variant, the most points that it takes, and its lanes: 0 for as many as the cloud needs.
# On CUDA a cloud has a multiprocessor to itself. On the NPU 32,768 distances take 128 KiB.
_VARIANTS: dict[str, list[tuple[Variant, int, int]]] = {
    "cuda": [("resident", 8192, 0), ("sweeping", 2**31, 4096)],
    "npu": [
        ("resident", 2048, 0),
        ("streaming", 32768, 1024),
        ("sweeping", 65536, 2048),
        ("stepping", 2**31, 2048),
    ],
}
_FEWEST_LANES = {"cuda": 32, "npu": 256}
_LANES_PER_WARP = 256
_MOST_WARPS = 16
_LONGEST_PART = 2**24  # the NPU numbers a part's points in float32
MOST_PARTS = 128  # enough of the longest parts for 2**31 points
# Below this range a cloud and its distances fit a CUDA cache, and sweeping them is quick. Above it
# the tiles' bounding boxes would not fit the registers.
_PRUNED_POINTS = range(15 * 1024, 2**23 + 1)
# A cloud is cut into at most _MANY_TILES, unless such tiles would need more than _MOST_WARPS.
_FEW_TILES, _MANY_TILES = 128, 256
# Tiles up to this long get a single warp, which reduces them without a barrier.
_LONE_WARP_LANES = 512


@dataclass(frozen=True)
class SamplingTiling:
    """Each pick depends on the one before, so the variant follows from where distances can live.

    resident: a task keeps a cloud's points and distances on chip.
    streaming: it keeps `kept` distances on chip, and reads the points again for each pick.
    sweeping: the distances too go through memory for each pick.
    stepping: each pick is a launch, so that `parts` tasks can share a cloud.
    """

    variant: Variant
    split: Split
    lanes: int
    warps: int
    kept: int
    parts: int
    points_per_part: int


def tile_sampling(batches: int, points: int, limits: DeviceLimits) -> SamplingTiling:
    variant, most_points, lanes = next(row for row in _VARIANTS[limits.kind] if points <= row[1])
    lanes = lanes or max(power_of_two(points), _FEWEST_LANES[limits.kind])
    tiles = tiles_per_part = max(ceil_div(points, lanes), 1)
    if variant == "stepping":
        spare_cores = min(max(limits.cores // max(batches, 1), 1), MOST_PARTS)
        tiles_per_part = min(ceil_div(tiles, spare_cores), _LONGEST_PART // lanes)
    parts = ceil_div(tiles, tiles_per_part)
    return SamplingTiling(
        variant=variant,
        split=split_tasks(batches * parts if points else 0, limits),
        lanes=lanes,
        warps=min(ceil_div(lanes, _LANES_PER_WARP), _MOST_WARPS),
        kept=most_points if variant == "streaming" else 0,
        parts=parts,
        points_per_part=tiles_per_part * lanes,
    )


@dataclass(frozen=True)
class PruningTiling:
    """A task cuts a cloud into `tiles` of `lanes` nearby points.

    It has room on chip for the bounding boxes of `most_tiles`.
    """

    split: Split
    lanes: int
    warps: int
    tiles: int
    most_tiles: int


def tile_pruning(batches: int, points: int, limits: DeviceLimits) -> PruningTiling | None:
    """None where `tile_sampling` serves better. An NPU would sort and gather the points slowly."""
    if limits.kind == "npu" or points not in _PRUNED_POINTS:
        return None
    lanes = max(power_of_two(ceil_div(points, _MANY_TILES)), _LANES_PER_WARP)
    lanes = min(lanes, _MOST_WARPS * _LANES_PER_WARP)
    warps = 1 if lanes <= _LONE_WARP_LANES else lanes // _LANES_PER_WARP
    tiles = ceil_div(points, lanes)
    most_tiles = max(power_of_two(tiles), _FEW_TILES)
    return PruningTiling(split_tasks(batches, limits), lanes, warps, tiles, most_tiles)
