"""The aliases that NumPy 1.24 removed, which both libraries' augmentation still uses."""

from types import ModuleType

import numpy as np


def restore(library: ModuleType) -> None:
    for name, builtin in (("bool", bool), ("int", int), ("long", int), ("float", float)):
        vars(np).setdefault(name, builtin)
