"""Whether `spconv` means our package or the library. The import hook asks: import nothing here."""

import sys
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from pathlib import Path

from . import children
from .catalog import is_installed

_KEPT = "own-spconv"


def keep_if_imported() -> None:
    """A child process imports nothing before `install`, and must get the same spconv."""
    if sys.modules.get("spconv") and spconv_is_theirs("spconv", None):
        children.pass_on([_KEPT])


def spconv_is_ours(name: str, own: ModuleSpec | None) -> bool:
    """`own` is what Python would import as `name`, a module of spconv."""
    # Once spconv is imported, the rest of it must come from the same place.
    if library := sys.modules.get("spconv"):
        return _is_stand_in(getattr(library, "__spec__", None))
    if not is_installed("sparse-conv") or _KEPT in children.choices():
        return False
    # A folder that is merely named spconv, such as a clone, has no origin.
    return own is None or own.origin is None or _is_cpu_only_build(Path(own.origin).parent)


def spconv_is_theirs(name: str, own: ModuleSpec | None) -> bool:
    return not spconv_is_ours(name, own)


def cumm_is_ours(name: str, own: ModuleSpec | None) -> bool:
    """cumm comes with spconv, whose NumPy voxelizer takes and gives its tensors."""
    if library := sys.modules.get("cumm"):
        return _is_stand_in(getattr(library, "__spec__", None))
    if own is not None and own.origin is not None:
        return False
    if "spconv" in sys.modules:
        return spconv_is_ours("spconv", None)
    return _is_stand_in(find_spec("spconv"))


def _is_stand_in(package: ModuleSpec | None) -> bool:
    return package is not None and package.submodule_search_locations == []


def _is_cpu_only_build(folder: Path) -> bool:
    """Each build of spconv 2 ships a stub for every part of its binary. Others count as CUDA's.

    The distribution's name cannot tell: a CUDA build from source is also plain "spconv".
    """
    stubs = folder / "core_cc" / "csrc" / "sparse" / "all"
    return (stubs / "ops_cpu3d.pyi").exists() and not (stubs / "ops3d.pyi").exists()
