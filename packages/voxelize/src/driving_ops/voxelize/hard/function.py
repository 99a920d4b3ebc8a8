"""The op behind `hard_voxelize` and `voxelize_batch`, and its gradient.

The op takes a batch's clouds end to end, with their `cloud_sizes`; without those, `coors` has no
batch column. Its last result is the row of the flattened `voxels` that each point went to, or -1.
"""

from typing import Any

import torch
from torch import Tensor

from .._runtime import checks
from .._runtime.operator import Operator
from ..arguments import check_points, layout_cells
from . import accelerator, cpu
from .results import Results, empty_voxels


def _check(
    points: Tensor,
    cloud_sizes: list[int] | None,
    voxel_sizes: list[float],
    coor_ranges: list[float],
    layout: str,
    max_points: int,
    max_voxels: int,
    mean: bool,
) -> None:
    check_points("points", points)
    layout_cells(voxel_sizes, coor_ranges, layout)
    checks.at_least("max_points", max_points, 1)
    checks.at_least("max_voxels", max_voxels, 1)
    if cloud_sizes is not None:
        for size in cloud_sizes:
            checks.at_least("each of cloud_sizes", size, 0)
        if checks.certainly(sum(cloud_sizes) != points.shape[0]):
            raise ValueError(f"cloud_sizes must add up to {points.shape[0]}, got {cloud_sizes}")


def _fake(points: Tensor, cloud_sizes: list[int] | None, *settings: Any) -> Results:
    *_, max_points, _, mean = settings
    count = torch.library.get_ctx().new_dynamic_size()
    rows = points.new_empty((points.shape[0],), dtype=torch.int64)
    return *empty_voxels(points, count, max_points, cloud_sizes is not None, mean), rows


class _HardVoxelize(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> Results:
        voxels, coors, counts, point_rows = hard_voxelize.without_autograd(*arguments)
        mean = arguments[-1]
        # A copy, since callers clamp the counts in place.
        ctx.save_for_backward(point_rows, counts.clone() if mean else None)
        ctx.set_materialize_grads(False)
        return voxels, coors, counts, point_rows

    @staticmethod
    def backward(ctx: Any, grad: Tensor | None, *_: None) -> tuple[Tensor | None, ...]:
        if grad is not None:
            grad = hard_voxelize_backward(grad.flatten(0, -2), *ctx.saved_tensors)
        return grad, *[None] * 7


def _check_backward(grad_rows: Tensor, point_rows: Tensor, counts: Tensor | None) -> None:
    rows = ("grad_rows", grad_rows, ("R", "F"))
    checks.features("grad_rows", grad_rows)
    checks.dtype("point_rows", point_rows, torch.int64)
    checks.shapes(rows, ("point_rows", point_rows, ("N",)))
    checks.at_least("the columns of grad_rows", grad_rows.shape[1], 3)
    checks.countable("the length of point_rows", point_rows.shape[0])
    if counts is not None:
        checks.dtype("counts", counts, torch.int32)
        checks.shapes(rows, ("counts", counts, ("R",)))


def _fake_backward(grad_rows: Tensor, point_rows: Tensor, counts: Tensor | None) -> Tensor:
    return grad_rows.new_empty((point_rows.shape[0], grad_rows.shape[1]))


hard_voxelize: Operator[Results] = Operator(
    "hard_voxelize(Tensor points, SymInt[]? cloud_sizes, float[] voxel_sizes, float[] coor_ranges, "
    "str layout, SymInt max_points, SymInt max_voxels, bool mean) "
    "-> (Tensor, Tensor, Tensor, Tensor)",
    check=_check,
    fake=_fake,
    cpu=cpu.hard_voxelize,
    accelerator=accelerator.hard_voxelize,
    function=_HardVoxelize,
)
hard_voxelize_backward = Operator(
    "hard_voxelize_backward(Tensor grad_rows, Tensor point_rows, Tensor? counts) -> Tensor",
    check=_check_backward,
    fake=_fake_backward,
    cpu=cpu.hard_voxelize_backward,
    accelerator=accelerator.hard_voxelize_backward,
)
