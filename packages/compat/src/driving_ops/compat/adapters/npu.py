"""Makes CUDA mean the NPU, which torch_npu does itself once its `transfer_to_npu` is imported."""

import sys
from importlib import import_module
from types import ModuleType

from ..hooks import Adapter

_loaded: set[str] = set()


def transfer() -> None:
    import_module("torch_npu")
    import_module("torch_npu.contrib.transfer_to_npu")


def _transfer_when_both_are_whole(module: ModuleType) -> None:
    """Either of torch and torch_npu may import the other halfway through its own import."""
    _loaded.add(module.__name__)
    if _loaded >= {"torch", "torch_npu"} & sys.modules.keys():
        transfer()


ADAPTER = Adapter(edits={"torch|torch_npu": _transfer_when_both_are_whole})
