"""Makes code that insists on CUDA run on the CPU. Importing this must not import torch."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from ..hooks import Adapter

_KINDS = ("BFloat16", "Bool", "Byte", "Char", "Double", "Float", "Half", "Int", "Long", "Short")


class _Twin(type):
    """Acts as a CPU tensor type without being it: mmengine needs a `Union` of both to keep two."""

    original: type

    def __call__(cls, *arguments: Any, **keywords: Any) -> Any:
        return cls.original(*arguments, **keywords)

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, cls.original)

    def __getattr__(cls, name: str) -> Any:
        return getattr(cls.original, name)


def _stay(self: Any, device: Any = None, non_blocking: bool = False, **memory_format: Any) -> Any:
    return self.cpu(**memory_format)


def _edit_torch(torch: Any) -> None:
    torch.Tensor.cuda = _stay  # modules move through this too
    for name in (f"{kind}Tensor" for kind in _KINDS):
        # `Tensor.type` goes by the name of the class that it is given.
        setattr(torch.cuda, name, _Twin(f"torch.{name}", (), {"original": getattr(torch, name)}))


def _edit_spconv(ops: Any) -> None:
    """spconv's CPU convolution asks for a CUDA stream, and its threads race for one row pointer."""

    def on_one_thread(call: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(call)
        def wrapper(*arguments: Any, **keywords: Any) -> Any:
            threads = ops.torch.get_num_threads()
            ops.torch.set_num_threads(1)
            try:
                return call(*arguments, **keywords)
            finally:
                ops.torch.set_num_threads(threads)

        return wrapper

    ops.get_current_stream = lambda: 0
    ops.indice_conv = on_one_thread(ops.indice_conv)
    ops.indice_conv_backward = on_one_thread(ops.indice_conv_backward)


ADAPTER = Adapter(edits={"torch": _edit_torch, "spconv.pytorch.ops": _edit_spconv})
