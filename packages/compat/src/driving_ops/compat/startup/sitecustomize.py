"""Repeats a process's `install` in its children, which find this folder on their PYTHONPATH."""

import os
import sys
from contextlib import suppress
from importlib import import_module

sys.path[:] = [path for path in sys.path if path != os.path.dirname(__file__)]

# This module hides any other of its name, which must still run.
_this = sys.modules.pop(__name__)
try:
    import_module(__name__)
except ModuleNotFoundError as error:
    if error.name != __name__:
        raise
finally:
    sys.modules.setdefault(__name__, _this)

with suppress(ModuleNotFoundError):  # the child may belong to another Python installation
    import_module("driving_ops.compat")._install_as_parent_did()
