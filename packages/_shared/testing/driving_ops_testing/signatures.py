"""A package's public signatures, and what would break programs written against a record of them.

`python -m driving_ops_testing.signatures <module> <api.json>` updates the record.
"""

import inspect
import json
import sys
from collections.abc import Iterator
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

# Qualified name to parameters ("name", "name=default", or the marker "*"); an op has its schema.
Api = dict[str, Any]


def public_api(module_name: str) -> Api:
    """What `__all__` lists in the package and its `compat` modules, and the ops it defines."""
    package = import_module(module_name)
    compat = sorted(Path(package.__path__[0]).glob("compat/[a-z]*.py"))
    api: Api = {}
    for module in [package, *(import_module(f"{module_name}.compat.{p.stem}") for p in compat)]:
        api.update(_members(module))
    if not find_spec(f"{module_name}._runtime"):  # a package without kernels
        return api
    operator = import_module(f"{module_name}._runtime.operator")
    for name in sorted(operator._LIBRARY._op_defs):
        api[name] = str(getattr(torch.ops.driving_ops, name.split("::")[1]).default._schema)
    return api


def _members(module: ModuleType) -> Iterator[tuple[str, list[str]]]:
    for name in sorted(module.__all__):
        value, qualified = getattr(module, name), f"{module.__name__}.{name}"
        if not callable(value):
            continue
        yield qualified, _parameters(value)
        for member, method in inspect.getmembers(value, inspect.isroutine):
            ours = (getattr(method, "__module__", None) or "").startswith("driving_ops")
            if ours and not member.startswith("_") and member != "extra_repr":
                yield f"{qualified}.{member}", _parameters(method)


def _parameters(function: Any) -> list[str]:
    listed = []
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind == parameter.KEYWORD_ONLY and "*" not in listed:
            listed.append("*")
        listed.append(str(parameter.replace(annotation=parameter.empty)))
    return listed


def incompatibilities(recorded: Api, current: Api) -> list[str]:
    return [
        f"{name}: was {before}, is {current.get(name, 'gone')}"
        for name, before in recorded.items()
        if name not in current or not _still_accepts(before, current[name])
    ]


def _still_accepts(before: Any, after: Any) -> bool:
    if isinstance(before, str):
        schema: Any = torch._C.parse_schema(after)
        return bool(schema.is_backward_compatible_with(torch._C.parse_schema(before)))
    positional = before[: before.index("*")] if "*" in before else before
    kept_order = all(map(_same_parameter, positional, after))
    kept_all = all(any(_same_parameter(old, new) for new in after) for old in before if old != "*")
    return kept_order and kept_all and all("=" in new or new in [*before, "*"] for new in after)


def _same_parameter(old: str, new: str) -> bool:
    return old in (new, new.partition("=")[0])


if __name__ == "__main__":
    api, record = public_api(sys.argv[1]), Path(sys.argv[2])
    if broken := record.exists() and incompatibilities(json.loads(record.read_text()), api):
        sys.exit("\n".join(["These changes would break users:", *broken]))
    lines = [f"  {json.dumps(name)}: {json.dumps(entry)}" for name, entry in api.items()]
    record.write_text("{\n" + ",\n".join(lines) + "\n}\n")
