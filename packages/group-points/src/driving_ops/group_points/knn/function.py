"""The neighbour search ops."""

import torch
from torch import Tensor

from .._runtime import checks
from .._runtime.operator import Operator
from ..clouds import check_cloud, check_count
from . import accelerator, cpu


def check_radii(min_radius: float, max_radius: float) -> None:
    if not 0 <= min_radius < max_radius:
        raise ValueError(
            "the radii must satisfy 0 <= min_radius < max_radius, "
            f"got min_radius={min_radius} and max_radius={max_radius}"
        )


def _check_clouds(xyz: Tensor, center_xyz: Tensor) -> None:
    checks.shapes(("xyz", xyz, ("B", "N", 3)), ("center_xyz", center_xyz, ("B", "M", 3)))
    check_cloud("xyz", xyz)
    check_cloud("center_xyz", center_xyz)


def _check_ball_query(
    min_radius: float, max_radius: float, sample_num: int, xyz: Tensor, center_xyz: Tensor
) -> None:
    check_radii(min_radius, max_radius)
    check_count("sample_num", sample_num, 1)
    _check_clouds(xyz, center_xyz)


def _check_knn(k: int, xyz: Tensor, center_xyz: Tensor) -> None:
    check_count("k", k, 1)
    _check_clouds(xyz, center_xyz)


def _fake_ball_query(
    min_radius: float, max_radius: float, sample_num: int, xyz: Tensor, center_xyz: Tensor
) -> Tensor:
    return xyz.new_empty((*center_xyz.shape[:2], sample_num), dtype=torch.int32)


def _fake_knn(k: int, xyz: Tensor, center_xyz: Tensor) -> Tensor:
    return xyz.new_empty((center_xyz.shape[0], k, center_xyz.shape[1]), dtype=torch.int32)


ball_query_op: Operator[Tensor] = Operator(
    "ball_query(float min_radius, float max_radius, SymInt sample_num, Tensor xyz, "
    "Tensor center_xyz) -> Tensor",
    check=_check_ball_query,
    fake=_fake_ball_query,
    cpu=cpu.ball_query,
    accelerator=accelerator.ball_query,
    integer_results=True,
)

knn_op: Operator[Tensor] = Operator(
    "knn(SymInt k, Tensor xyz, Tensor center_xyz) -> Tensor",
    check=_check_knn,
    fake=_fake_knn,
    cpu=cpu.knn,
    accelerator=accelerator.knn,
    integer_results=True,
)
