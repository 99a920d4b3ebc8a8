"""How a package describes a public call to the conformance suite."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Sample:
    """A public call with its non-tensor arguments bound.

    call, reference: take the inputs and return a tensor or a tuple. Only their differentiable
        inputs are ever given a float dtype other than the one `make` chose.
    make: CPU inputs for a size, drawn from torch's generator: tensors, or pytrees of them. Those
        that get a gradient have `requires_grad`. Sizes 1, 2 and 3 are a few dozen points and
        differ in their point counts; size 1000 is enough for every kernel to use several threads.
    derivatives: the order of derivative that the call promises: 0 if its results need no gradient.
    fixed_shape: the result's shape follows from the inputs' shapes.
    onnx: it exports to ONNX.
    follows_autocast: autocast casts its differentiable inputs, as for torch's convolutions.
    torch_products: it uses torch's matrix products. Their last bits may follow the thread count,
        and on accelerators their half-precision factors are intermediate results, rounded to half.
    well_posed: whether damaged inputs still have a result that float32 can be held to.
    """

    name: str
    call: Callable[..., Any]
    reference: Callable[..., Any]
    make: Callable[[int], tuple[Any, ...]]
    _: KW_ONLY
    derivatives: Literal[0, 1, 2]
    fixed_shape: bool = True
    onnx: bool = False
    follows_autocast: bool = False
    torch_products: bool = False
    well_posed: Callable[..., bool] = lambda *_: True
