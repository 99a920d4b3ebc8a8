"""Mistakes in an op's autograd Function raise, where they could drop a gradient."""

from dataclasses import dataclass

import pytest
import torch
from torch import Tensor

from driving_ops.voxelize._runtime.operator import Call, Operator, OpFunction


def product_and_sum(name, gradients):
    @dataclass
    class Both(Call):
        schema = f"{name}(Tensor a, Tensor b) -> (Tensor, Tensor)"
        a: Tensor
        b: Tensor

        def check(self):
            pass

        def cpu(self):
            return self.a * self.b, self.a + self.b

    return Operator(Both, type("Function", (OpFunction,), {"gradients": staticmethod(gradients)}))


def leaves():
    return torch.ones(1, requires_grad=True), torch.ones(1, requires_grad=True)


@pytest.mark.parametrize("keys", ["a", "ac", "abc"])
def test_gradients_must_name_the_wanted_arguments_and_no_strangers(keys):
    op = product_and_sum(f"with_keys_{keys}", lambda ctx, grad: dict.fromkeys(keys, grad))
    with pytest.raises(KeyError, match=r"must name \['a', 'b'\]"):
        op(*leaves())[0].backward()


def test_a_second_result_with_a_gradient_is_refused():
    op = product_and_sum("two_floats", lambda ctx, grad: {"a": grad, "b": None})
    a, b = leaves()
    op(a, b)[0].backward()
    assert (a.grad, b.grad) == (1, None)
    for loss in (op(a, b)[1], sum(op(a, b))):
        with pytest.raises(NotImplementedError, match="first result only"):
            loss.backward()
