"""Calls whose only gradient is that of the maps, and their inputs."""

from typing import NamedTuple

import torch
from gather_inputs import packed_levels

from driving_ops.deformable import deformable_aggregation, multi_scale_deformable_attn
from driving_ops.deformable.aggregation import function as aggregation
from driving_ops.deformable.aggregation import reference as aggregation_reference
from driving_ops.deformable.attention import function as attention
from driving_ops.deformable.attention import reference as attention_reference


class Transposed(NamedTuple):
    """The arguments of a call, and a gradient of its result."""

    maps: torch.Tensor
    shapes: torch.Tensor
    starts: torch.Tensor
    locations: torch.Tensor
    weights: torch.Tensor
    grad: torch.Tensor

    def on(self, backend):
        """The maps' gradient, by the public call."""
        is_attention = self.maps.ndim == 4
        call = multi_scale_deformable_attn if is_attention else deformable_aggregation
        return Transposed(*backend.put(*self))._through(call)

    def expected(self):
        exact = Transposed(*(each.double() if each.is_floating_point() else each for each in self))
        if self.maps.ndim == 4:
            return exact._through(attention_reference.multi_scale_deformable_attn)
        return exact._through(aggregation_reference.deformable_aggregation)

    def alone(self):
        """The same gradient, by the one op that backward calls for it."""
        maps, *points, grad = self
        if maps.ndim == 4:
            by_head = grad.unflatten(2, maps.shape[2:])
            return attention.value_grad(by_head, *points, False, maps.shape[1])
        return aggregation.features_grad(grad, *points, maps.shape[1])

    def _through(self, call):
        maps = self.maps.detach().requires_grad_()
        return torch.autograd.grad(call(maps, *self[1:-1]), maps, self.grad)[0]


def for_attention(sizes, *, batch=1, queries=9, heads=2, points=2, depth=8, dtype=torch.float32):
    shapes, starts, pixels = packed_levels(sizes)
    each = (batch, queries, heads, len(sizes), points)
    return Transposed(
        torch.zeros(batch, pixels, heads, depth, dtype=dtype),
        shapes,
        starts,
        torch.rand(*each, 2) * 1.4 - 0.2,
        torch.rand(each),
        torch.randn(batch, queries, heads * depth, dtype=dtype),
    )


def for_aggregation(
    sizes, *, batch=1, queries=9, cameras=2, groups=2, points=2, depth=8, dtype=torch.float32
):
    shapes, starts, pixels = packed_levels(list(sizes) * cameras)
    views = (batch, queries, points, cameras)
    return Transposed(
        torch.zeros(batch, pixels, groups * depth, dtype=dtype),
        shapes.view(cameras, -1, 2),
        starts.view(cameras, -1),
        torch.rand(*views, 2) * 1.4 - 0.2,
        torch.rand(*views, len(sizes), groups),
        torch.randn(batch, queries, groups * depth, dtype=dtype),
    )
