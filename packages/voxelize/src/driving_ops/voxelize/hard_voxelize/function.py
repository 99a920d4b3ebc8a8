"""The op behind `hard_voxelize` and `voxelize_batch`, and its gradient.

The op takes a batch's clouds end to end, with their `cloud_sizes`; without those, `coors` has no
batch column. Its last result, `places`, is int32 `[2, N]`: each point's voxel and its slot there.
A point that was not kept has the slot -1, and then its voxel means nothing.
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
    count: Any = torch.library.get_ctx().new_dynamic_size()
    places = points.new_empty((2, points.shape[0]), dtype=torch.int32)
    return *empty_voxels(points, count, max_points, cloud_sizes is not None, mean), places


class _HardVoxelize(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> Results:
        voxels, coors, counts, places = hard_voxelize.without_autograd(*arguments)
        mean = arguments[-1]
        wide = torch.promote_types(voxels.dtype, torch.float32)
        ctx.save_for_backward(places, counts.to(wide) if mean else None)
        return voxels, coors, counts, places

    @staticmethod
    def backward(ctx: Any, grad: Tensor, *_: Tensor) -> tuple[Tensor | None, ...]:
        places, counts = ctx.saved_tensors
        if counts is not None:
            grad = (grad / counts[:, None]).to(grad.dtype)[:, None]
        return hard_voxelize_backward(grad, places), *[None] * 7


def _check_backward(grad: Tensor, places: Tensor) -> None:
    """`grad` is `[M, S, F]`. With S = 1, as for a mean, a voxel's points all take its row."""
    checks.features("grad", grad)
    checks.dtype("places", places, torch.int32)
    checks.shapes(("grad", grad, ("M", "S", "F")), ("places", places, (2, "N")))
    checks.at_least("the last size of grad", grad.shape[2], 3)
    checks.countable("the number of voxels", grad.shape[0])
    checks.countable("the number of points", places.shape[1])


def _fake_backward(grad: Tensor, places: Tensor) -> Tensor:
    return grad.new_empty((places.shape[1], grad.shape[2]))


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
    "hard_voxelize_backward(Tensor grad, Tensor places) -> Tensor",
    check=_check_backward,
    fake=_fake_backward,
    cpu=cpu.hard_voxelize_backward,
    accelerator=accelerator.hard_voxelize_backward,
)
