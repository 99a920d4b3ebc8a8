"""How `knn` and `three_nn` are cut up for an accelerator."""

from dataclasses import dataclass

from .._runtime.accelerator.device import DeviceLimits
from .._runtime.accelerator.tiling import Split, split_tasks, tile_length
from ..cloud_tiling import cloud_tasks

_TILE_POINTS = {"cuda": 256, "npu": 128}
_FEW_AND_MANY_SLOTS = {"cuda": (32, 128), "npu": (16, 64)}
# On chip for each pair of a centre and a point: three differences, a distance, masks and indices.
_NPU_PAIR_BYTES = 32


@dataclass(frozen=True)
class KnnTiling:
    """A task compares a tile of centres with their whole cloud, a tile of points at a time.

    It keeps up to `tile_slots` neighbours of each centre on chip, and scans again for more.
    """

    split: Split
    tile_centres: int
    tile_points: int
    tile_slots: int


def tile_knn(clouds: int, centres: int, count: int, limits: DeviceLimits) -> KnnTiling:
    """`centres` is the total over all the clouds."""
    tile_points, (few, many) = _TILE_POINTS[limits.kind], _FEW_AND_MANY_SLOTS[limits.kind]
    tile_centres = tile_length(_NPU_PAIR_BYTES * tile_points, limits) if limits.kind == "npu" else 1
    return KnnTiling(
        split=split_tasks(cloud_tasks(clouds, centres, tile_centres, stacked=False), limits),
        tile_centres=tile_centres,
        tile_points=tile_points,
        tile_slots=few if count <= few else many,
    )
