"""Keeps pickles loading. They name each class and function by the path in its `__module__`."""

import sys
from types import ModuleType
from typing import Any

import torch


def publish(package: str, names: list[str]) -> None:
    """Makes pickles name these members by `package`, so that the files behind them may move."""
    for name in names:
        member = getattr(sys.modules[package], name)
        # Pickles of earlier releases name the defining file.
        _allow_in_weights_only_loads(member, member.__module__)
        member.__module__ = package


def keep_old_paths(package: str, moved: dict[str, list[Any]]) -> None:
    """Makes each `folder.file` of `package` importable again, with what it once defined."""
    for path, members in moved.items():
        name = f"{package}.{path}"
        folder = name.rpartition(".")[0]
        sys.modules.setdefault(folder, ModuleType(folder))
        sys.modules[name] = module = ModuleType(name)
        for member in members:
            setattr(module, member.__name__, member)
            _allow_in_weights_only_loads(member, name)


def _allow_in_weights_only_loads(member: Any, old_module: str) -> None:
    """Users cannot do this themselves: allowing a class covers only its present path."""
    if isinstance(member, type):
        torch.serialization.add_safe_globals([(member, f"{old_module}.{member.__name__}")])
