"""The ops behind `sparse_max_pool`. tables.py describes their tables."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from .._runtime import checks, native
from .._runtime.operator import Call, Operator, OpFunction
from ..tables import check_map, check_table


@dataclass
class SparseMaxPool(Call[tuple[Tensor, Tensor]]):
    """Gives the maxima, and the int32 row that each came from, or -1."""

    schema = "sparse_max_pool(Tensor features, Tensor table, Tensor? reverse) -> (Tensor, Tensor)"
    features: Tensor
    table: Tensor
    reverse: Tensor | None

    def check(self) -> None:
        check_map(self.features, self.table, self.reverse)

    def allocate(self) -> tuple[Tensor, Tensor]:
        shape = self.table.shape[1], self.features.shape[1]
        return self.features.new_empty(shape), self.table.new_empty(shape)

    def cpu(self) -> tuple[Tensor, Tensor]:
        results = self.allocate()
        features = native.dense_rows(self.features)
        native.call("sparse_max_pool", features, self.table.contiguous(), *results)
        return results


@dataclass
class SparseMaxPoolBackward(Call[Tensor]):
    """Each input sums the gradients of the maxima that it won, over its outputs in `reverse`."""

    schema = "sparse_max_pool_backward(Tensor grad, Tensor winners, Tensor reverse) -> Tensor"
    grad: Tensor
    winners: Tensor
    reverse: Tensor

    def check(self) -> None:
        checks.feature_dtype("grad", self.grad)
        checks.dtype("winners", self.winners, torch.int32)
        checks.shapes(("grad", self.grad, ("M", "C")), ("winners", self.winners, ("M", "C")))
        checks.fits_int32("the rows of grad", self.grad.shape[0])
        check_table("reverse", self.reverse)

    def allocate(self) -> Tensor:
        return self.grad.new_empty(self.reverse.shape[1], self.grad.shape[1])

    def cpu(self) -> Tensor:
        result = self.allocate()
        grad, winners = native.dense_rows(self.grad), native.dense_rows(self.winners)
        native.call("sparse_max_pool_backward", grad, winners, self.reverse.contiguous(), result)
        return result


class SparseMaxPoolFunction(OpFunction):
    @staticmethod
    def save(ctx: Any, call: SparseMaxPool, results: tuple[Tensor, Tensor]) -> tuple[Tensor, ...]:
        # A submanifold table lists the same outputs as its reverse, only under other taps.
        return results[1], call.table if call.reverse is None else call.reverse

    @staticmethod
    def gradients(ctx: Any, grad: Tensor) -> dict[str, Tensor]:
        return {"features": sparse_max_pool_backward(grad, *ctx.saved_tensors)}


sparse_max_pool = Operator(SparseMaxPool, SparseMaxPoolFunction)
sparse_max_pool_backward = Operator(SparseMaxPoolBackward)
