"""Every private name of torch that the packages use. Look here first when a new torch fails."""

import traceback
from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.fx._pytree import register_pytree_flatten_spec
from torch.utils import _pytree as pytree

_Function = TypeVar("_Function", bound=Callable[..., Any])

# The extension module, through which the OpenMP runtime that torch loaded is found.
EXTENSION_PATH: str = torch._C.__file__

# A context in which ops skip autograd and go on to their backend.
below_autograd = torch._C._AutoDispatchBelowAutograd

# Tells a tracer what holds for a size that it cannot know. Its graph raises if that is untrue.
promise: Callable[[bool], None] = torch._check


def is_jit_tracing() -> bool:
    """Whether `torch.jit.trace`, or the TorchScript ONNX exporter, is recording."""
    return not torch.compiler.is_compiling() and torch._C._is_tracing()


def follows_traced_inputs(value: object) -> bool:
    """Whether `torch.jit.trace` is recording, and `value` may differ for other inputs.

    The tracer gives sizes as tensors, but records an op's number as a constant. That is right
    only for numbers that come from constants and from the model's own tensors.
    """
    if not isinstance(value, Tensor) or not is_jit_tracing():
        return False
    pending, seen = [torch._C._get_value_trace(value)], set()  # type: ignore[attr-defined]
    while pending:
        source = pending.pop()
        if source.node().kind() == "prim::Param" or _is_edited_in_place(source):
            return True
        seen.add(source.unique())
        pending += [earlier for earlier in source.node().inputs() if earlier.unique() not in seen]
    return False


def _is_edited_in_place(traced: Any) -> bool:
    """After `sizes[0] = x.shape[0]`, the trace does not list `x` among the sources of `sizes`."""
    users = [use.user for use in traced.uses() if use.offset == 0]
    return any(
        _is_edited_in_place(user.output())
        if user.kind() in ("aten::select", "aten::slice")
        else user.kind().endswith("_")
        for user in users
    )


def in_forward_mode() -> bool:
    """Whether forward-mode derivatives are being computed."""
    return forward_ad._current_level >= 0


def edit_count(tensor: Tensor) -> int | None:
    """A number that grows with each edit in place, or None where torch keeps none."""
    return None if torch.compiler.is_compiling() or tensor.is_inference() else tensor._version


def argument_names(overload: Any) -> list[str]:
    return [argument.name for argument in overload._schema.arguments]


def constant_when_compiled(function: _Function) -> _Function:
    """`torch.compiler.assume_constant_result`, without its slow import of the compiler."""
    function._dynamo_marked_constant = True  # type: ignore[attr-defined]
    return function


def loading_legacy_file() -> bool:
    """Whether `torch.load` is reading its pre-1.6 format, which fills in tensors last of all."""
    return any(frame.f_code.co_name == "_legacy_load" for frame, _ in traceback.walk_stack(None))


def register_named_tuple(cls: type, saved_name: str) -> None:
    """Lets `torch.export` save a program that returns `cls`, under a name that is kept for good."""
    pytree._register_namedtuple(cls, serialized_type_name=saved_name)


def register_tensor_holder(
    cls: type,
    saved_name: str,
    tensor_attributes: list[str],
    sizes_attribute: str,
    rebuild: Callable[[Any, Any], Any] | None = None,
) -> None:
    """Makes `cls(tensors, sizes)` a pytree, which `torch.export` saves under `saved_name`.

    A class that takes other arguments gives `rebuild`, which takes those two.
    """

    def flatten(holder: Any) -> tuple[list[Tensor], tuple[int, ...]]:
        tensors = [getattr(holder, name) for name in tensor_attributes]
        return tensors, getattr(holder, sizes_attribute)

    def flatten_with_keys(holder: Any) -> tuple[list[Any], tuple[int, ...]]:
        tensors, sizes = flatten(holder)
        return list(zip(map(pytree.GetAttrKey, tensor_attributes), tensors, strict=True)), sizes

    pytree.register_pytree_node(
        cls,
        flatten,
        rebuild or cls,
        serialized_type_name=saved_name,
        to_dumpable_context=list,
        from_dumpable_context=tuple,
        flatten_with_keys_fn=flatten_with_keys,
    )
    # Exported programs of older torch look here instead.
    register_pytree_flatten_spec(cls, lambda holder, _: flatten(holder)[0])
