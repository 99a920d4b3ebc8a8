"""The private names of torch that wrapping its own functions needs."""

from collections.abc import Callable
from functools import update_wrapper
from typing import Any

from torch.jit._builtins import _find_builtin, _register_builtin
from torch.nn.parameter import UninitializedTensorMixin  # type: ignore[attr-defined]
from torch.utils._device import _device_constructors

# Behind both `with torch.device(...)` and `set_default_device`.
ENTER_DEVICE = "utils._device.DeviceContext.__init__"


def treat_as_original(
    wrapper: Callable[..., Any], original: Callable[..., Any]
) -> Callable[..., Any]:
    """Enters `wrapper` in the tables where torch knows a function by its identity."""
    update_wrapper(wrapper, original)
    wrapper.__qualname__ = original.__qualname__.removeprefix("_VariableFunctionsClass.")
    _device_constructors()  # caches the originals, which are what a default device is given
    if builtin := _find_builtin(original):
        _register_builtin(wrapper, builtin)  # for TorchScript
    if original in UninitializedTensorMixin._allowed_methods:
        UninitializedTensorMixin._allowed_methods.append(wrapper)  # for lazy modules
    return wrapper
