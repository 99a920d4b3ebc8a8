"""The op behind `knn`."""

from dataclasses import dataclass

import torch
from torch import Tensor

from .._runtime import checks, native
from .._runtime.operator import Call, Operator
from ..clouds import check_count, check_search
from . import accelerator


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
        native.call("knn", self.xyz.float(), self.center_xyz.float(), indices)
        return indices


knn_op = Operator(Knn, accelerator.knn, differentiable=False)
