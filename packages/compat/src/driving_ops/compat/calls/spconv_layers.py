"""spconv's small modules and functions, which are plain PyTorch around a `SparseConvTensor`."""

from collections.abc import Sequence
from typing import Any, cast

import torch
from torch import Tensor, nn

from ..packages import sparse_conv

SparseConvTensor = sparse_conv.SparseConvTensor


def sparse_add(*tens: SparseConvTensor) -> SparseConvTensor:
    """The sum at every site that any of them has.

    If one has them all, the sum has its rows and its maps. Otherwise rows are sorted.
    """
    _check_same_grid(tens)
    largest = max(tens, key=lambda tensor: len(tensor.indices))
    sites, rows = torch.cat([x.indices for x in tens]).unique(dim=0, return_inverse=True)
    parts = rows.split([len(tensor.indices) for tensor in tens])
    total = largest.features.new_zeros(len(sites), largest.features.shape[1])
    for tensor, part in zip(tens, parts, strict=True):
        total = total.index_add(0, part, tensor.features.to(total.dtype))
    if len(sites) == len(largest.indices):
        return largest.replace_feature(total[parts[tens.index(largest)]])
    return SparseConvTensor(total, sites, largest.spatial_shape, largest.batch_size)


def _check_same_grid(tensors: Sequence[SparseConvTensor]) -> None:
    grids = [[tensor.batch_size, *tensor.spatial_shape] for tensor in tensors]
    if not grids or any(grid != grids[0] for grid in grids):
        raise ValueError(f"tensors must have one batch_size and spatial_shape, got {grids}")


class _OnFeatures(nn.Module):
    def forward(self, input: Any) -> Any:
        if isinstance(input, SparseConvTensor):
            return input.replace_feature(super().forward(input.features))
        return super().forward(input)


class SparseReLU(_OnFeatures, nn.ReLU):
    pass


class SparseBatchNorm(_OnFeatures, nn.BatchNorm1d):
    pass


class SparseSyncBatchNorm(_OnFeatures, nn.SyncBatchNorm):
    pass


class ToDense(sparse_conv.SparseModule):
    def forward(self, x: SparseConvTensor) -> Tensor:
        return x.dense()


class RemoveGrid(sparse_conv.SparseModule):
    def forward(self, x: SparseConvTensor) -> SparseConvTensor:
        x.grid = None
        return x


class SparseGlobalMaxPool(sparse_conv.SparseModule):
    def forward(self, input: SparseConvTensor) -> Tensor:
        return torch.stack([rows.max(0).values for rows in _each_sample(input)])


class SparseGlobalAvgPool(sparse_conv.SparseModule):
    """`[B, C]`, where spconv gives only the first channel."""

    def forward(self, input: SparseConvTensor) -> Tensor:
        return torch.stack([rows.mean(0) for rows in _each_sample(input)])


def _each_sample(tensor: SparseConvTensor) -> list[Tensor]:
    return [tensor.features[tensor.indices[:, 0] == sample] for sample in range(tensor.batch_size)]


class ConcatTable(sparse_conv.SparseModule):
    def add(self, module: nn.Module) -> "ConcatTable":
        self.add_module(str(len(self._modules)), module)
        return self

    def forward(self, input: Any) -> list[Any]:
        return [cast(nn.Module, module)(input) for module in self._modules.values()]


class JoinTable(sparse_conv.SparseModule):
    def forward(self, input: Sequence[SparseConvTensor]) -> SparseConvTensor:
        _check_same_grid(input)
        return input[0].replace_feature(torch.cat([tensor.features for tensor in input], 1))


class AddTable(sparse_conv.SparseModule):
    def forward(self, input: Sequence[SparseConvTensor]) -> SparseConvTensor:
        _check_same_grid(input)
        return input[0].replace_feature(torch.stack([tensor.features for tensor in input]).sum(0))


class AddTableMisaligned(sparse_conv.SparseModule):
    def forward(self, input: Sequence[SparseConvTensor]) -> SparseConvTensor:
        return sparse_add(*input)


def is_spconv_module(module: nn.Module) -> bool:
    return isinstance(module, (sparse_conv.SparseModule, _OnFeatures))
