"""The op behind `dynamic_scatter`, and its gradient."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from .._runtime import checks, native
from .._runtime.operator import Call, Operator, OpFunction, unknown_length
from .._runtime.reduction import REDUCTIONS

# The voxels' features and cells, and each point's voxel, which is empty without `return_map`.
Results = tuple[Tensor, Tensor, Tensor]


@dataclass
class Scatter(Call[Results]):
    schema = (
        "dynamic_scatter(Tensor feats, Tensor coors, str reduce_type, bool return_map) "
        "-> (Tensor, Tensor, Tensor)"
    )
    feats: Tensor
    coors: Tensor
    reduce_type: str
    return_map: bool

    def check(self) -> None:
        feats, coors = self.feats, self.coors
        checks.feature_dtype("feats", feats)
        checks.index_dtype("coors", coors)
        checks.shapes(("feats", feats, ("N", "C")), ("coors", coors, ("N", "3 or 4")))
        if checks.known_true(coors.shape[1] < 3) or checks.known_true(coors.shape[1] > 4):
            raise ValueError(f"coors must have shape [N, 3 or 4], got {list(coors.shape)}")
        checks.fits_int32("the number of points", feats.shape[0])
        checks.choice("reduce_type", self.reduce_type, REDUCTIONS)

    def allocate(self) -> Results:
        return self.allocate_for(unknown_length())

    def allocate_for(self, voxels: int) -> Results:
        points, columns = self.coors.shape
        return (
            self.feats.new_empty(voxels, self.feats.shape[1]),
            self.coors.new_empty(voxels, columns, dtype=torch.int32),
            self.coors.new_empty(points if self.return_map else 0, dtype=torch.int32),
        )

    def cpu(self) -> Results:
        feats, coors = native.dense_rows(self.feats), self.coors.contiguous()
        groups = coors.new_empty(2 * coors.shape[0] + 1, dtype=torch.int32)
        cells = torch.empty_like(coors, dtype=torch.int32)
        results = self.allocate_for(native.call("scatter_group", coors, groups, cells))
        native.call("scatter_reduce", feats, groups, cells, REDUCTIONS[self.reduce_type], *results)
        return results


@dataclass
class ScatterBackward(Call[Tensor]):
    schema = (
        "dynamic_scatter_backward(Tensor grad, Tensor point_voxel, Tensor? feats, str reduce_type) "
        "-> Tensor"
    )
    grad: Tensor
    point_voxel: Tensor
    feats: Tensor | None
    reduce_type: str

    def check(self) -> None:
        grad, point_voxel, feats = self.grad, self.point_voxel, self.feats
        checks.feature_dtype("grad", grad)
        checks.dtype("point_voxel", point_voxel, torch.int32)
        specs = [("grad", grad, ("M", "C")), ("point_voxel", point_voxel, ("N",))]
        if feats is not None:
            checks.dtype("feats", feats, grad.dtype)
            specs.append(("feats", feats, ("N", "C")))
        checks.shapes(*specs)
        checks.fits_int32("the number of points", point_voxel.shape[0])
        checks.fits_int32("the number of voxels", grad.shape[0])
        checks.choice("reduce_type", self.reduce_type, REDUCTIONS)
        if (feats is None) == (self.reduce_type == "max"):
            raise ValueError(
                f"feats must be given for 'max' and only then, got {self.reduce_type!r}"
            )

    def allocate(self) -> Tensor:
        return self.grad.new_empty(self.point_voxel.shape[0], self.grad.shape[1])

    def cpu(self) -> Tensor:
        grad, point_voxel = native.dense_rows(self.grad), self.point_voxel.contiguous()
        feats = None if self.feats is None else native.dense_rows(self.feats)
        grad_feats, is_mean = self.allocate(), self.reduce_type == "mean"
        native.call("scatter_backward", grad, point_voxel, feats, is_mean, grad_feats)
        return grad_feats


class ScatterFunction(OpFunction):
    @classmethod
    def forward(
        cls, ctx: Any, feats: Tensor, coors: Tensor, reduce_type: str, return_map: bool
    ) -> Results:
        # The gradient needs each point's voxel, whether or not the caller asked for it.
        voxel_feats, cells, point_voxel = super().forward(ctx, feats, coors, reduce_type, True)
        return voxel_feats, cells, point_voxel if return_map else point_voxel.new_empty(0)

    @staticmethod
    def save(ctx: Any, call: Scatter, results: Results) -> tuple[Tensor | None, ...]:
        _, _, point_voxel = results
        ctx.reduce_type = call.reduce_type
        # Finding the maxima again costs no more than recording them, and keeps no [M, C] table.
        return point_voxel, call.feats if call.reduce_type == "max" else None

    @staticmethod
    def gradients(ctx: Any, grad: Tensor) -> dict[str, Tensor]:
        point_voxel, feats = ctx.saved_tensors
        return {"feats": scatter_backward(grad, point_voxel, feats, ctx.reduce_type)}


scatter = Operator(Scatter, ScatterFunction)
scatter_backward = Operator(ScatterBackward)
