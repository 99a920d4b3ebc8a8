"""Makes every way of naming CUDA as a device mean the CPU.

Functions are wrapped one by one, since a `TorchFunctionMode` would reach neither other threads nor
backward passes, and would slow every op.
"""

import os
from collections.abc import Callable
from functools import wraps
from types import ModuleType
from typing import Any

import torch

from ..hooks import Adapter
from ..torch_internals import ENTER_DEVICE, treat_as_original

_KINDS = ("BFloat16", "Bool", "Byte", "Char", "Double", "Float", "Half", "Int", "Long", "Short")

# All that take `device` as a keyword.
_FACTORIES = """
    arange as_tensor asarray bartlett_window blackman_window empty empty_like empty_permuted
    empty_quantized empty_strided eye from_file full full_like hamming_window hann_window
    kaiser_window linspace logspace normal ones ones_like rand rand_like randint randint_like randn
    randn_like randperm range scalar_tensor sparse_bsc_tensor sparse_bsr_tensor
    sparse_compressed_tensor sparse_coo_tensor sparse_csc_tensor sparse_csr_tensor tensor
    tril_indices triu_indices zeros zeros_like fft.fftfreq fft.rfftfreq Tensor.new_empty
    Tensor.new_empty_strided Tensor.new_full Tensor.new_ones Tensor.new_tensor Tensor.new_zeros
"""
# Methods that also take it as their first argument.
_MOVES = ("Tensor.to", "nn.Module.to", ENTER_DEVICE)

_BEFORE_TORCHS_OWN = 0  # its loader for CUDA storages has priority 20


def _on_cpu(device: Any) -> Any:
    """The CPU for "cuda", "cuda:1", such a `torch.device` or a bare index; otherwise `device`."""
    if isinstance(device, str):
        return "cpu" if device.partition(":")[0] == "cuda" else device
    if type(device) is int or (isinstance(device, torch.device) and device.type == "cuda"):
        return torch.device("cpu")
    return device


def _factory(original: Callable[..., Any]) -> Callable[..., Any]:
    def make(*arguments: Any, **keywords: Any) -> Any:
        if "device" in keywords:
            keywords["device"] = _on_cpu(keywords["device"])
        if "pin_memory" in keywords:
            keywords["pin_memory"] = False
        return original(*arguments, **keywords)

    return treat_as_original(make, original)


def _move(original: Callable[..., Any]) -> Callable[..., Any]:
    def move(self: Any, *arguments: Any, **keywords: Any) -> Any:
        if "device" in keywords:
            keywords["device"] = _on_cpu(keywords["device"])
        elif arguments:
            arguments = (_on_cpu(arguments[0]), *arguments[1:])
        return original(self, *arguments, **keywords)

    return treat_as_original(move, original)


def _convert(original: Callable[..., Any]) -> Callable[..., Any]:
    def convert(self: Any, dtype: Any = None, *arguments: Any, **keywords: Any) -> Any:
        if isinstance(dtype, str):
            dtype = dtype.replace("torch.cuda.", "torch.")
        return original(self, dtype, *arguments, **keywords)

    return treat_as_original(convert, original)


def _stay(self: Any, device: Any = None, non_blocking: bool = False, **memory_format: Any) -> Any:
    return self.cpu(**memory_format)


class _Twin(type):
    """Acts as a CPU tensor type without being it: mmengine needs a `Union` of both to keep two."""

    original: type

    def __call__(cls, *arguments: Any, **keywords: Any) -> Any:
        keywords.pop("device", None)
        return cls.original(*arguments, **keywords)

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, cls.original)

    def __getattr__(cls, name: str) -> Any:
        return getattr(cls.original, name)


def _twin(name: str) -> type:
    # `Tensor.type` goes by the name of the class that it is given.
    return _Twin(f"torch.{name}", (), {"original": getattr(torch, name)})


def _generator(original: Any) -> type:
    class AnyGenerator(type(original)):  # type: ignore[misc]
        def __instancecheck__(cls, instance: object) -> bool:
            return isinstance(instance, original)

    class Generator(original, metaclass=AnyGenerator):  # type: ignore[misc]
        def __new__(cls, device: Any = "cpu") -> Any:
            return original(_on_cpu(device))

    return Generator


def _with_gloo(original: Callable[..., Any]) -> Callable[..., Any]:
    def gloo(argument: Any) -> Any:
        return "gloo" if isinstance(argument, str) and argument == "nccl" else argument

    @wraps(original)
    def make_group(*arguments: Any, **keywords: Any) -> Any:
        keywords.pop("device_id", None)
        return original(*map(gloo, arguments), **{k: gloo(v) for k, v in keywords.items()})

    return make_group


def _without_device_ids(original: Callable[..., None]) -> Callable[..., None]:
    @wraps(original)
    def initialise(
        self: Any,
        module: Any,
        device_ids: Any = None,
        output_device: Any = None,
        *arguments: Any,
        **keywords: Any,
    ) -> None:
        original(self, module, None, None, *arguments, **keywords)

    return initialise


def _keep_stored_tensors_on_cpu(module: ModuleType) -> None:
    def restore(storage: Any, tag: str) -> Any:
        return storage if tag.startswith("cuda") else None

    torch.serialization.register_package(_BEFORE_TORCHS_OWN, lambda storage: None, restore)


def _select_no_device(self: Any, device: Any) -> None:
    self.idx = self.prev_idx = -1  # torch switches to no device for a negative index


def _device_count() -> int:
    """Launch code takes the rank modulo this, and the ranks on one machine to be this many."""
    return int(os.environ.get("LOCAL_WORLD_SIZE", 0))


ADAPTER = Adapter(
    replaced={
        "torch": {
            **{f"cuda.{kind}Tensor": _twin(f"{kind}Tensor") for kind in _KINDS},
            "Tensor.cuda": _stay,  # modules move through this too
            "Tensor.pin_memory": _stay,
            "TypedStorage.cuda": _stay,
            "UntypedStorage.cuda": _stay,
            "cuda.is_available": lambda: False,
            "cuda.device_count": _device_count,
            "cuda.current_device": lambda: 0,
            "cuda.set_device": lambda device: None,
            "cuda.synchronize": lambda device=None: None,
            "cuda.device.__init__": _select_no_device,
        }
    },
    wrapped={
        "torch": {
            **dict.fromkeys(_FACTORIES.split(), _factory),
            **dict.fromkeys(_MOVES, _move),
            "Tensor.type": _convert,
            "Generator": _generator,
            "distributed.init_process_group": _with_gloo,
            "distributed.new_group": _with_gloo,
            "nn.parallel.DistributedDataParallel.__init__": _without_device_ids,
        }
    },
    edits={"torch": _keep_stored_tensors_on_cpu},
)
