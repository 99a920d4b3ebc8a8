"""Internal: starts a kernel that gives each item one lane."""

from typing import Any

from torch import Tensor

from ._runtime.accelerator.device import device_limits
from ._runtime.accelerator.launch import launch
from .tiling import tile_items


def launch_items(kernel: Any, items: int, first: Tensor, *others: object, **named: Any) -> None:
    """Runs `kernel(tasks, tasks_per_program, items, first, *others, LANES=..., **named)`."""
    tiling = tile_items(items, device_limits(first.device))
    launch(kernel, tiling.split, items, first, *others, LANES=tiling.lanes, **named)
