"""The public `SparseModule` and `SparseSequential`."""

from collections import OrderedDict
from collections.abc import Iterable, Iterator
from typing import Any

from torch import nn

from .tensor import SparseConvTensor


class SparseModule(nn.Module):
    """The base of modules to which `SparseSequential` passes the whole `SparseConvTensor`."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__()
        self.name = name


class SparseSequential(SparseModule):
    """Runs modules in order. Any that is not a `SparseModule` gets a sparse tensor's features.

    Modules come as arguments, as one `OrderedDict`, or as keywords, which name them.
    """

    def __init__(self, *args: Any, **kwargs: nn.Module) -> None:
        super().__init__()
        is_named = len(args) == 1 and isinstance(args[0], OrderedDict)
        for name, module in [*(args[0].items() if is_named else enumerate(args)), *kwargs.items()]:
            if str(name) in self._modules:
                raise ValueError(f"modules must have different names, got {name!r} twice")
            self.add_module(str(name), module)

    def add(self, module: nn.Module, name: str | None = None) -> None:
        """Appends `module`, named by its position unless `name` is given."""
        if name is None:
            name = str(len(self))
            if name in self._modules:
                raise ValueError(f"name must be given, since {name!r} is taken, got None")
        self.add_module(name, module)

    def __len__(self) -> int:
        return len(self._modules)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._modules.values())

    def __getitem__(self, idx: int) -> Any:
        if not -len(self) <= idx < len(self):
            raise IndexError(f"idx must be in [{-len(self)}, {len(self)}), got {idx}")
        return list(self._modules.values())[idx]

    def forward(self, input: Any) -> Any:
        modules: Iterable[Any] = self._modules.values()
        for module in modules:
            if isinstance(input, SparseConvTensor) and not isinstance(module, SparseModule):
                # Also without sites: other ranks wait for this one's batch norm and gradients.
                input = input.replace_feature(module(input.features))
            else:
                input = module(input)
        return input
