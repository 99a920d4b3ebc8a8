"""The ops behind `knn` and `three_nn`."""

from dataclasses import dataclass

import torch
from torch import Tensor

from .._runtime import checks, native
from .._runtime.operator import Call, Operator
from .._runtime.origins import recentred
from ..clouds import check_cloud, check_count, check_search


@dataclass
class Knn(Call[Tensor]):
    schema = "knn(SymInt k, Tensor xyz, Tensor center_xyz) -> Tensor"
    k: int
    xyz: Tensor
    center_xyz: Tensor

    def check(self) -> None:
        check_count("k", self.k, 1)
        check_search(self.xyz, self.center_xyz)

    def allocate(self) -> Tensor:
        batches, centres, _ = self.center_xyz.shape
        return checks.new_result(self.xyz, (batches, self.k, centres), "k", torch.int32)

    def cpu(self) -> Tensor:
        indices = self.allocate()
        native.call("knn", *recentred(self.xyz, self.center_xyz), indices)
        return indices


@dataclass
class ThreeNn(Call[tuple[Tensor, Tensor]]):
    schema = "three_nn(Tensor target, Tensor source) -> (Tensor, Tensor)"
    target: Tensor
    source: Tensor

    def check(self) -> None:
        target, source = self.target, self.source
        checks.shapes(("target", target, ("B", "N", 3)), ("source", source, ("B", "M", 3)))
        check_cloud("target", target)
        check_cloud("source", source)

    def allocate(self) -> tuple[Tensor, Tensor]:
        distances = self.target.new_empty(self.target.shape, dtype=torch.float32)
        return distances, torch.empty_like(distances, dtype=torch.int32)

    def cpu(self) -> tuple[Tensor, Tensor]:
        distances, indices = self.allocate()
        source, target = recentred(self.source, self.target)
        native.call("three_nn", target, source, distances, indices)
        return distances, indices


knn_op = Operator(Knn, differentiable=False)
three_nn_op = Operator(ThreeNn, differentiable=False)
