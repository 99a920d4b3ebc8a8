"""Sparse tensors and whole networks for the modules' tests. `lib` is this package or spconv."""

import torch
from scenes import random_sites
from torch import nn

from driving_ops import sparse_conv


def random_tensor(count=30, shape=(4, 5, 6), channels=3, device="cpu"):
    features = torch.randn(count, channels).to(device).requires_grad_()
    return sparse_conv.SparseConvTensor(features, random_sites(count, shape).to(device), shape, 2)


def _block(lib, layer):
    return lib.SparseSequential(layer, nn.BatchNorm1d(layer.out_channels), nn.ReLU())


def second_backbone(lib):
    """SECOND's, for 4 channels on a grid of depth 41."""

    def same(inputs, outputs, stage):
        layer = lib.SubMConv3d(inputs, outputs, 3, padding=1, bias=False, indice_key=f"same{stage}")
        return _block(lib, layer)

    def down(inputs, outputs, stage, *window):
        layer = lib.SparseConv3d(inputs, outputs, *window, bias=False, indice_key=f"down{stage}")
        return _block(lib, layer)

    blocks = [same(4, 16, 1), same(16, 16, 1)]
    for stage, inputs, outputs, padding in [(2, 16, 32, 1), (3, 32, 64, 1), (4, 64, 64, (0, 1, 1))]:
        blocks.append(down(inputs, outputs, stage, 3, 2, padding))
        blocks += [same(outputs, outputs, stage), same(outputs, outputs, stage)]
    return lib.SparseSequential(*blocks, down(64, 128, 5, (3, 1, 1), (2, 1, 1)))


class UNet(nn.Module):
    """Reuses a key at both ends, and inverts a convolution and a pooling. It takes 3 channels."""

    def __init__(self, lib=sparse_conv):
        super().__init__()
        self.stem = _block(lib, lib.SubMConv3d(3, 4, 3, bias=False, indice_key="fine"))
        self.down_and_up = lib.SparseSequential(
            _block(lib, lib.SparseConv3d(4, 5, 3, 2, 1, bias=False, indice_key="down")),
            lib.SparseMaxPool3d(3, 2, 1, indice_key="pool"),
            lib.SparseInverseConv3d(5, 6, 3, "pool", bias=False),
            _block(lib, lib.SparseInverseConv3d(6, 4, 3, "down", bias=False)),
        )
        self.head = lib.SparseSequential(
            lib.SubMConv3d(4, 4, 3, bias=False, indice_key="fine"), lib.SubMConv3d(4, 2, 1)
        )

    def forward(self, x):
        skip = self.stem(x)
        return self.head(self.down_and_up(skip) + skip)


def outcome(model, x, call=None):
    """The dense result, and the gradients of the features and of the model's parameters."""
    result = (model if call is None else call)(x).dense()
    weights = torch.arange(result.numel()).view(result.shape).sin().to(result)
    return result, torch.autograd.grad(result, [x.features, *model.parameters()], weights)
