"""What the gathers of attention and aggregation share in their tiling."""

from .._runtime.accelerator.device import DeviceLimits
from .._runtime.accelerator.tiling import Split, split_tasks

WARP_THREADS = 32


def split_in_order(tasks: int, limits: DeviceLimits) -> Split:
    """CUDA gets a program for each task, so that those running together are neighbours.

    They then read the same maps, which stay in the cache.
    """
    return Split(tasks, tasks, 1) if limits.kind == "cuda" and tasks else split_tasks(tasks, limits)
