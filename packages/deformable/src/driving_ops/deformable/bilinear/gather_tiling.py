"""What the gathers of attention and aggregation share in their tiling."""

from .._runtime.accelerator.device import DeviceLimits
from .._runtime.accelerator.tiling import Split, split_tasks, tile_length

# A CUDA program is one warp. It needs no barrier, and its assembler starts the loads of all four
# pixels together: for larger programs it saves registers by waiting for each load in turn.
WARPS = 1
# A thread's registers, for the four warps that `tile_length` reckons with.
_ACCESS_BYTES = 4 * 256
_NPU_LIVE_TILES = 8  # four pixels, the sums or the gradient, and copies as they are masked
_MORE_CUDA_PROGRAMS = 4


def warp_accesses(limits: DeviceLimits) -> int:
    """The loads, of 128 bits or of one element, that make up a CUDA tile: one for each thread."""
    return tile_length(_ACCESS_BYTES, limits)


def npu_tile_height(width: int, limits: DeviceLimits) -> int:
    return tile_length(width * 4 * _NPU_LIVE_TILES, limits)


def split_gather(tasks: int, limits: DeviceLimits) -> Split:
    """CUDA gets more programs than usual, so that those running together share cached maps."""
    if limits.kind == "cuda":
        limits = DeviceLimits("cuda", limits.cores * _MORE_CUDA_PROGRAMS, limits.buffer_bytes)
    return split_tasks(tasks, limits)
