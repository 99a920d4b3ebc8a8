"""Saves what a user of a release could save, for every later release to open.

`python -m driving_ops_testing.stored <module> <tests folder>` writes `stored/<version>` in that
folder. It takes the calls of `samples.py`, and from `to_store.py`, where there is one, the pairs of
a call and its inputs in `CALLS` and the import paths in `FUNCTIONS`.
"""

import sys
from collections.abc import Callable
from importlib import import_module
from itertools import chain
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, cast

import torch
from torch import nn

from .calls import detached, remade

CallAndInputs = tuple[Callable[..., Any], tuple[Any, ...]]


class _AllCalls(nn.Module):
    def __init__(self, calls: list[Callable[..., Any]]) -> None:
        super().__init__()
        self.calls = calls

    def forward(self, *inputs: Any) -> list[Any]:
        return [call(*own) for call, own in zip(self.calls, inputs, strict=True)]


def write(module_name: str, tests: Path) -> None:
    package = import_module(module_name)
    sys.path.insert(0, str(tests))
    torch.manual_seed(0)
    samples = _listed(tests, "samples", "SAMPLES")
    pairs: list[CallAndInputs] = [(sample.call, detached(sample.make(1))) for sample in samples]
    pairs += _listed(tests, "to_store", "CALLS")
    # If one input is a view of another, torch.export writes a guard that fails once they are saved.
    pairs = [(call, remade(own, torch.clone)) for call, own in pairs]
    inputs, model = tuple(own for _, own in pairs), _AllCalls([call for call, _ in pairs])
    results, program = model(*inputs), torch.export.export(model, inputs)
    graphs = [part.graph for part in program.graph_module.modules() if hasattr(part, "graph")]
    for node in chain.from_iterable(cast(Any, graph).nodes for graph in graphs):
        node.meta.pop("stack_trace", None)  # it holds the paths of the checkout

    paths = [f"{module_name}:{name}" for name in package.__all__]
    pickles = {
        "modules": [
            (call, own, result)
            for (call, own), result in zip(pairs, results, strict=True)
            if isinstance(call, nn.Module)
        ],
        "values": [(result, result._asdict()) for result in results if hasattr(result, "_asdict")],
        "functions": {p: resolve_name(p) for p in paths + _listed(tests, "to_store", "FUNCTIONS")},
    }
    folder = tests / "stored" / package.__version__
    folder.mkdir(parents=True)  # fails if it exists: a release's files are written once
    torch.save(pickles, folder / "pickles.pt")
    torch.export.save(program, folder / "program.pt2")
    torch.save((inputs, results), folder / "program_call.pt")


def _listed(tests: Path, module: str, name: str) -> list[Any]:
    return getattr(import_module(module), name, []) if (tests / f"{module}.py").exists() else []


if __name__ == "__main__":
    write(sys.argv[1], Path(sys.argv[2]))
