"""The ops behind `furthest_point_sample` and `furthest_point_sample_with_dist`."""

from dataclasses import dataclass

import torch
from torch import Tensor

from .._runtime import checks, native
from .._runtime.operator import Call, Operator
from .._runtime.origins import recentred
from ..clouds import check_cloud, check_count


@dataclass
class FurthestPointSample(Call[Tensor]):
    schema = "furthest_point_sample(Tensor points_xyz, SymInt num_points) -> Tensor"
    points_xyz: Tensor
    num_points: int

    def check(self) -> None:
        checks.shapes(("points_xyz", self.points_xyz, ("B", "N", 3)))
        check_cloud("points_xyz", self.points_xyz)
        check_count("num_points", self.num_points, 0)

    def allocate(self) -> Tensor:
        shape = self.points_xyz.shape[0], self.num_points
        return checks.new_result(self.points_xyz, shape, "num_points", torch.int32)

    def cpu(self) -> Tensor:
        picks = self.allocate()
        native.call("furthest_point_sample", *recentred(self.points_xyz), picks)
        return picks


@dataclass
class SampleWithDist(Call[Tensor]):
    schema = "furthest_point_sample_with_dist(Tensor points_dist, SymInt num_points) -> Tensor"
    points_dist: Tensor
    num_points: int

    def check(self) -> None:
        checks.shapes(("points_dist", self.points_dist, ("B", "N", "N")))
        checks.float_dtype("points_dist", self.points_dist)
        batches, points, _ = self.points_dist.shape
        checks.fits_int32("the number of points in points_dist", batches * points)
        check_count("num_points", self.num_points, 0)

    def allocate(self) -> Tensor:
        shape = self.points_dist.shape[0], self.num_points
        return checks.new_result(self.points_dist, shape, "num_points", torch.int32)

    def cpu(self) -> Tensor:
        picks = self.allocate()
        native.call("furthest_point_sample_with_dist", self.points_dist, picks)
        return picks


sample_op = Operator(FurthestPointSample, differentiable=False)
sample_with_dist_op = Operator(SampleWithDist, differentiable=False)
