"""The ops behind `ball_query`, for a batch of clouds and for stacked ones."""

from dataclasses import dataclass

import torch
from torch import Tensor

from .._runtime import checks, native
from .._runtime.operator import Call, Operator
from .._runtime.origins import recentred, stacked_recentred
from ..clouds import check_batch_counts, check_cloud, check_count, check_search


def check_radii(min_radius: float, max_radius: float) -> None:
    if not 0 <= min_radius < max_radius:
        raise ValueError(
            "the radii must satisfy 0 <= min_radius < max_radius, "
            f"got min_radius={min_radius} and max_radius={max_radius}"
        )


@dataclass
class BallQuery(Call[Tensor]):
    schema = (
        "ball_query(float min_radius, float max_radius, SymInt sample_num, Tensor xyz, "
        "Tensor center_xyz) -> Tensor"
    )
    min_radius: float
    max_radius: float
    sample_num: int
    xyz: Tensor
    center_xyz: Tensor

    def check(self) -> None:
        check_radii(self.min_radius, self.max_radius)
        check_count("sample_num", self.sample_num, 1)
        check_search(self.xyz, self.center_xyz)

    def allocate(self) -> Tensor:
        shape = *self.center_xyz.shape[:2], self.sample_num
        return checks.new_result(self.xyz, shape, "sample_num", torch.int32)

    def cpu(self) -> Tensor:
        indices, clouds = self.allocate(), recentred(self.xyz, self.center_xyz)
        native.call("ball_query", self.min_radius, self.max_radius, *clouds, indices)
        return indices


@dataclass
class StackedBallQuery(Call[Tensor]):
    schema = (
        "stacked_ball_query(float min_radius, float max_radius, SymInt sample_num, Tensor xyz, "
        "Tensor center_xyz, Tensor xyz_batch_cnt, Tensor center_xyz_batch_cnt) -> Tensor"
    )
    min_radius: float
    max_radius: float
    sample_num: int
    xyz: Tensor
    center_xyz: Tensor
    xyz_batch_cnt: Tensor
    center_xyz_batch_cnt: Tensor

    def check(self) -> None:
        check_radii(self.min_radius, self.max_radius)
        check_count("sample_num", self.sample_num, 1)
        checks.shapes(("xyz", self.xyz, ("N", 3)), ("center_xyz", self.center_xyz, ("M", 3)))
        check_cloud("xyz", self.xyz)
        check_cloud("center_xyz", self.center_xyz)
        check_batch_counts(
            xyz_batch_cnt=self.xyz_batch_cnt, center_xyz_batch_cnt=self.center_xyz_batch_cnt
        )

    def allocate(self) -> Tensor:
        shape = self.center_xyz.shape[0], self.sample_num
        return checks.new_result(self.xyz, shape, "sample_num", torch.int32)

    def cpu(self) -> Tensor:
        indices, radii = self.allocate(), (self.min_radius, self.max_radius)
        counts = self.xyz_batch_cnt.contiguous(), self.center_xyz_batch_cnt.contiguous()
        clouds = stacked_recentred(self.xyz, self.center_xyz, *counts)
        native.call("stacked_ball_query", *radii, *clouds, *counts, indices)
        return indices


ball_query_op = Operator(BallQuery, differentiable=False)
stacked_ball_query_op = Operator(StackedBallQuery, differentiable=False)
