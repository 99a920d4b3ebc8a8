"""The sampling op."""

import torch
from torch import Tensor

from .._runtime import checks
from .._runtime.operator import Operator
from ..clouds import check_cloud, check_count
from . import accelerator, cpu


def _check(points_xyz: Tensor, num_points: int) -> None:
    checks.shapes(("points_xyz", points_xyz, ("B", "N", 3)))
    check_cloud("points_xyz", points_xyz)
    check_count("num_points", num_points, 0)


def _fake(points_xyz: Tensor, num_points: int) -> Tensor:
    return points_xyz.new_empty((points_xyz.shape[0], num_points), dtype=torch.int32)


sample_op: Operator[Tensor] = Operator(
    "furthest_point_sample(Tensor points_xyz, SymInt num_points) -> Tensor",
    check=_check,
    fake=_fake,
    cpu=cpu.furthest_point_sample,
    accelerator=accelerator.furthest_point_sample,
    integer_results=True,
)
