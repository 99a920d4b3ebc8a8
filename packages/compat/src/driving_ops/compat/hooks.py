"""Applies an adapter's tables to a library's modules as they are imported."""

import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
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

_NO_MODULE = "(?!)"


@dataclass(frozen=True)
class Watch:
    """All that the import hook knows without loading an adapter, as patterns for module names."""

    adapter: str  # a module of `adapters`
    imports: str  # the modules that it may change
    # Those among them that get a stand-in if the library's own is absent or does not load.
    optional: str = _NO_MODULE
    # Those that get a stand-in in every case.
    never_run: str = _NO_MODULE
    # Whether to touch a module at all, given its name and the library's own spec, if it has one.
    when: Callable[[str, ModuleSpec | None], bool] = lambda name, own: True

    def load(self) -> "Adapter":
        loaded: Adapter = import_module(f"{__package__}.adapters.{self.adapter}").ADAPTER
        return loaded


@dataclass(frozen=True)
class Adapter:
    """Tables whose keys are patterns for module names. A name may be "Class.method".

    A row is passed over where an older release or a fork lacks its class, or what it would wrap.
    """

    # Names to set in a module, be it the library's or a stand-in.
    replaced: Mapping[str, Names] = field(default_factory=dict)
    # Names to pass through a decorator.
    wrapped: Mapping[str, Mapping[str, Callable[[Any], Any]]] = field(default_factory=dict)
    # Any other change.
    edits: Mapping[str, Callable[[Any], None]] = field(default_factory=dict)
    # Names that only a stand-in needs.
    stand_ins: Mapping[str, Names] = field(default_factory=dict)
    # For the full names that a stand-in lacks, what would serve them. The first match counts.
    missing: Mapping[str, str] = field(default_factory=dict)

    def apply(self, module: ModuleType) -> None:
        for owner, attribute, value in _places(self.replaced, module):
            setattr(owner, attribute, value)
        for owner, attribute, decorator in _places(self.wrapped, module):
            if hasattr(owner, attribute):
                setattr(owner, attribute, decorator(getattr(owner, attribute)))
        for edit in _rows(self.edits, module.__name__):
            edit(module)


def _rows(table: Mapping[str, Row], name: str) -> list[Row]:
    return [row for pattern, row in table.items() if re.fullmatch(pattern, name)]


def _places(
    table: Mapping[str, Mapping[str, Row]], module: ModuleType
) -> Iterator[tuple[Any, str, Row]]:
    for names in _rows(table, module.__name__):
        for path, value in names.items():
            *owners, attribute = path.split(".")
            if not owners or hasattr(module, owners[0]):
                yield reduce(getattr, owners, module), attribute, value


class _Finder(MetaPathFinder):
    def __init__(self) -> None:
        self.watches: list[Watch] = []

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        # Python holds its global import lock here, so importing anything could deadlock.
        watches = [watch for watch in self.watches if re.fullmatch(watch.imports, fullname)]
        if not watches:
            return None
        others = (finder for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, (f.find_spec(fullname, path, target) for f in others)), None)
        for watch in [watch for watch in watches if watch.when(fullname, spec)]:
            is_optional = re.fullmatch(watch.optional, fullname)
            is_skipped = re.fullmatch(watch.never_run, fullname)
            if is_optional and is_skipped:
                # A new spec, so that no submodule is found among the library's files.
                loader = _Loader(watch, None, "the library's own is not in use")
                spec = ModuleSpec(fullname, loader, is_package=True)
            elif spec and spec.loader:
                spec.loader = _Loader(watch, None if is_skipped else spec.loader)
            elif is_optional:
                spec = ModuleSpec(fullname, _Loader(watch, None), is_package=True)
        return spec


class _Loader(Loader):
    """Loads the library's own module, or failing that a stand-in, and adapts it."""

    def __init__(
        self, watch: Watch, own: Loader | None, reason: str = "the library's own is not installed"
    ) -> None:
        self._watch, self._own, self._reason = watch, own, reason

    def __getattr__(self, name: str) -> Any:
        """`python -m` and `pkgutil` ask a loader for code and data without importing."""
        return getattr(vars(self).get("_own"), name)

    def create_module(self, spec: ModuleSpec) -> ModuleType | None:
        return self._attempt(spec.name, lambda own: own.create_module(spec))

    def exec_module(self, module: ModuleType) -> None:
        if self._own and module.__spec__:
            module.__loader__ = module.__spec__.loader = self._own  # tools go by its class
        self._attempt(module.__name__, lambda own: own.exec_module(module))
        adapter = self._watch.load()
        if not self._own:
            for names in _rows(adapter.stand_ins, module.__name__):
                vars(module).update(names)
            vars(module)["__getattr__"] = partial(self._lacking, adapter, module)
        adapter.apply(module)

    def _attempt(self, name: str, step: Callable[[Loader], Row]) -> Row | None:
        try:
            return step(self._own) if self._own else None
        except Exception as error:  # typically it was built or written for other releases
            if not re.fullmatch(self._watch.optional, name):
                raise
            self._own, self._reason = None, f"the library's own does not load ({error})"
            return None

    def _lacking(self, adapter: Adapter, module: ModuleType, attribute: str) -> object:
        name = f"{module.__name__}.{attribute}"
        if re.fullmatch(self._watch.optional, name):
            return import_module(name)
        if remedies := _rows(adapter.missing, name):
            message = f"{name} has no counterpart in driving-ops, and {self._reason}. {remedies[0]}"
            return placeholder(module, attribute, NotImplementedError, message)
        raise AttributeError(f"module {module.__name__!r} has no attribute {attribute!r}")


_FINDER = _Finder()


def is_stand_in(module: ModuleType) -> bool:
    fallback = vars(module).get("__getattr__")
    return isinstance(fallback, partial) and fallback.func.__module__ == __name__


def start(watch: Watch) -> None:
    """Adapts the modules that `watch` names, now and from now on."""
    if watch in _FINDER.watches:
        return
    _FINDER.watches.append(watch)
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)
    names = [name for name, module in sys.modules.copy().items() if module]
    watched = {name: sys.modules[name] for name in names if re.fullmatch(watch.imports, name)}
    if imported := [
        module
        for name, module in watched.items()
        if watch.when(name, getattr(module, "__spec__", None))
    ]:
        _adapt_imported(watch.load(), imported)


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
