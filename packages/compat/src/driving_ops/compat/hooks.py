"""Applies an adapter's tables to a library's modules as they are imported."""

import re
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial, reduce
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, TypeVar

from .missing import placeholder

Names = Mapping[str, object]
Row = TypeVar("Row")


@dataclass(frozen=True)
class Adapter:
    """Tables whose keys are regular expressions for module names."""

    # Names to set in a module, be it the library's or a stand-in. "Class.method" is allowed.
    replaced: Mapping[str, Names] = field(default_factory=dict)
    # Modules to make where the library's own is absent or does not load, and what only they need.
    stand_ins: Mapping[str, Names] = field(default_factory=dict)
    # Changes that depend on what the module holds.
    edits: Mapping[str, Callable[[Any], None]] = field(default_factory=dict)

    def concerns(self, name: str) -> bool:
        return any(_rows(table, name) for table in (self.replaced, self.stand_ins, self.edits))

    def apply(self, module: ModuleType) -> None:
        for names in _rows(self.replaced, module.__name__):
            for path, value in names.items():
                *owners, attribute = path.split(".")
                setattr(reduce(getattr, owners, module), attribute, value)
        for edit in _rows(self.edits, module.__name__):
            edit(module)


def _rows(table: Mapping[str, Row], name: str) -> list[Row]:
    return [row for pattern, row in table.items() if re.fullmatch(pattern, name)]


def _load(adapter: str) -> Adapter:
    loaded: Adapter = import_module(f"{__package__}.adapters.{adapter}").ADAPTER
    return loaded


class _Finder(MetaPathFinder):
    def __init__(self) -> None:
        # Adapters import torch, so one is loaded only at the first import that matches its key.
        self.watched: dict[str, str] = {}

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        for adapter in map(_load, _rows(self.watched, fullname)):
            if not adapter.concerns(fullname):
                continue
            others = (finder for finder in sys.meta_path if finder is not self)
            spec = next(filter(None, (f.find_spec(fullname, path, target) for f in others)), None)
            if spec and spec.loader:
                spec.loader = _Loader(adapter, spec.loader)
                return spec
            if _rows(adapter.stand_ins, fullname):
                return ModuleSpec(fullname, _Loader(adapter, None), is_package=True)
        return None


class _Loader(Loader):
    """Loads the library's own module, or failing that a stand-in, and adapts it."""

    def __init__(self, adapter: Adapter, own: Loader | None) -> None:
        self._adapter, self._own = adapter, own
        self._reason = "the library's own is not installed"

    def create_module(self, spec: ModuleSpec) -> ModuleType | None:
        return self._attempt(spec.name, lambda own: own.create_module(spec))

    def exec_module(self, module: ModuleType) -> None:
        if self._own and module.__spec__:
            module.__loader__ = module.__spec__.loader = self._own  # tools ask it for the source
        self._attempt(module.__name__, lambda own: own.exec_module(module))
        if not self._own:
            for names in _rows(self._adapter.stand_ins, module.__name__):
                vars(module).update(names)
            vars(module)["__getattr__"] = partial(self._lacking, module)
        self._adapter.apply(module)

    def _attempt(self, name: str, step: Callable[[Loader], Row]) -> Row | None:
        try:
            return step(self._own) if self._own else None
        except ImportError as error:  # typically a binary that was built for another torch
            if not _rows(self._adapter.stand_ins, name):
                raise
            self._own, self._reason = None, f"the library's own does not load ({error})"
            return None

    def _lacking(self, module: ModuleType, attribute: str) -> object:
        name = f"{module.__name__}.{attribute}"
        if name in self._adapter.stand_ins:
            return import_module(name)
        message = f"{name} has no counterpart in driving-ops, and {self._reason}"
        return placeholder(module, attribute, NotImplementedError, message)


_FINDER = _Finder()


def watch(imports: str, adapter: str) -> None:
    """Applies `adapters/<adapter>.py` to the modules that match `imports`, now and from now on."""
    if imports in _FINDER.watched:
        return
    _FINDER.watched[imports] = adapter
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)
    names = [name for name, module in sys.modules.copy().items() if module]
    if imported := [sys.modules[name] for name in names if re.fullmatch(imports, name)]:
        _adapt_imported(_load(adapter), imported)


def _adapt_imported(adapter: Adapter, modules: list[ModuleType]) -> None:
    """Also updates the copies that `from library import name` has left in other modules."""
    before = [vars(module).copy() for module in modules]  # also keeps the ids below in use
    replacements = {}
    for module, names in zip(modules, before, strict=True):
        adapter.apply(module)
        for name, old in names.items():
            if callable(old) and vars(module)[name] is not old:
                replacements[id(old)] = vars(module)[name]
    for module in sys.modules.copy().values():
        if type(module) is ModuleType:  # a lazy module would import itself on being looked at
            for name, old in vars(module).copy().items():
                if id(old) in replacements:
                    vars(module)[name] = replacements[id(old)]
