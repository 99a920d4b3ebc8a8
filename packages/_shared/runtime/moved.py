"""Keeps old pickles loading. They name each class and function by the module that defined it."""

import sys
from types import ModuleType
from typing import Any

import torch


def keep_old_paths(package: str, moved: dict[str, list[Any]]) -> None:
    """Makes each `folder.file` of `package` importable again, with what it once defined."""
    for path, members in moved.items():
        name = f"{package}.{path}"
        folder = name.rpartition(".")[0]
        sys.modules.setdefault(folder, ModuleType(folder))
        sys.modules[name] = module = ModuleType(name)
        for member in members:
            setattr(module, member.__name__, member)
            if isinstance(member, type):
                # Allowing a class in a `weights_only` load covers only its present path.
                torch.serialization.add_safe_globals([(member, f"{name}.{member.__name__}")])
