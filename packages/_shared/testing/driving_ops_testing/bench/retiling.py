"""Changes the tiles and warps of every kernel from outside, so that the packages need no switch."""

import inspect
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

_MOST_WARPS = 32
# The searches fix their tiles of points by such constants: a number, or one for each device.
_FIXED_TILE = re.compile(r".*\.tiling\._(TILE|CUDA|NPU)_POINTS")


@contextmanager
def retiled(tiles: float, warps: float) -> Iterator[dict[str, set[str]]]:
    """Multiplies the tiles' lengths and `launch`'s warps, in the modules imported so far.

    Yields the constants that each kernel has been launched with.
    """
    launches: dict[str, set[str]] = defaultdict(set)

    def scaled(length: Any) -> Any:
        if isinstance(length, dict):
            return {kind: scaled(value) for kind, value in length.items()}
        return max(int(length * tiles), 1)

    def longer(tile_length: Callable[..., int]) -> Callable[..., int]:
        return lambda *args, **named: scaled(tile_length(*args, **named))

    def wider(launch: Callable[..., None]) -> Callable[..., None]:
        usual = inspect.signature(launch).parameters["num_warps"].default

        def start(kernel: Any, *args: Any, num_warps: int = usual, **named: Any) -> None:
            named["num_warps"] = min(max(int(num_warps * warps), 1), _MOST_WARPS)
            shown = {k: v for k, v in named.items() if k.isupper() or k == "num_warps"}
            launches[kernel.fn.__name__].add(" ".join(f"{k}={v}" for k, v in shown.items()))
            launch(kernel, *args, **named)

        return start

    changes: dict[str, Callable[[Any], Any]] = {"tile_length": longer, "launch": wider}
    modules = [module for name, module in sys.modules.items() if name.startswith("driving_ops.")]
    with ExitStack() as stack:
        for module in modules:
            for name, value in list(vars(module).items()):
                if hasattr(value, "cache_clear"):  # it may hold tilings
                    value.cache_clear()
                    stack.callback(value.cache_clear)
                if name in changes and callable(value):
                    stack.enter_context(patch.object(module, name, changes[name](value)))
                elif _FIXED_TILE.fullmatch(f"{module.__name__}.{name}"):
                    stack.enter_context(patch.object(module, name, scaled(value)))
        yield launches
