"""Leaves a small op with a library's binary where that loads.

Ours are plain PyTorch or put together from other ops, so the library's kernel is likely faster.
"""

import sys
from collections.abc import Callable
from types import ModuleType

from . import children
from .hooks import Adapter, Names, is_stand_in


def unless_served_by(binary: str, names: Names) -> Callable[[ModuleType], None]:
    """An edit that sets `names` in a module which has imported the module `binary`, or is it."""

    def edit(module: ModuleType) -> None:
        loaded = sys.modules.get(binary)
        if not loaded or is_stand_in(loaded) or "cpu" in children.choices():
            Adapter(replaced={".+": names}).apply(module)

    return edit
