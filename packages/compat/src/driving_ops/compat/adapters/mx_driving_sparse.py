"""DrivingSDK's sparse classes: those of sparse-conv, with weights `[*kernel, Cin, Cout]`."""

import copy
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from ..calls.spconv_layers import RemoveGrid, ToDense, is_spconv_module
from ..packages import sparse_conv, sparse_convolution


class SparseConvTensor(sparse_conv.SparseConvTensor):
    @property
    def sparity(self) -> float:
        """The share of the cells that hold a site."""
        return self.indices.shape[0] / self.spatial_size / self.batch_size


class SparseModule(sparse_conv.SparseModule):
    # mmdet3d sets both on the base class, to convert checkpoints to spconv's layout.
    _version = nn.Module._version
    _load_from_state_dict = nn.Module._load_from_state_dict


class SparseConvolution(SparseModule, sparse_convolution.SparseConvolution):
    """`mode`, "mmcv" or "spconv", says whose initial weights to draw. The layout is the same."""

    def __init__(
        self,
        ndim: int,
        in_channels: int,
        out_channels: int,
        kernel_size: Any = 3,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
        bias: bool = True,
        subm: bool = False,
        output_padding: Any = 0,
        transposed: bool = False,
        inverse: bool = False,
        indice_key: str | None = None,
        fused_bn: bool = False,
        mode: str = "mmcv",
    ) -> None:
        self.fused_bn, self.mode = fused_bn, mode
        sizes = ndim, in_channels, out_channels, kernel_size, stride, padding, dilation, groups
        kind = subm, output_padding, transposed, inverse
        sparse_convolution.SparseConvolution.__init__(self, *sizes, bias, *kind, indice_key)

    def reset_parameters(self) -> None:
        bound = 1 / math.sqrt(self.in_channels * math.prod(self.kernel_size))
        if self.mode == "mmcv":
            # torch takes the second axis for the inputs, so this bound is not the one above.
            nn.init.kaiming_uniform_(self.weight, a=math.sqrt(5))
        else:
            by_output = nn.init.uniform_(torch.empty_like(self.weight), -bound, bound)
            with torch.no_grad():
                self.weight.copy_(by_output.view(self.out_channels, -1).T.reshape_as(self.weight))
        if self.bias is not None:
            nn.init.uniform_(self.bias, -bound, bound)

    def forward(self, input_: Any) -> Any:  # type: ignore[override]
        self._check_input(input_)
        if not (self.subm or self.inverse) and self.indice_key in input_.indice_dict:
            # Such a layer only leaves its map under its key, and never takes one from there.
            input_ = copy.copy(input_)
            input_.indice_dict = dict(input_.indice_dict)
            del input_.indice_dict[self.indice_key]
        return super().forward(input_)

    def _weight_shape(self) -> Sequence[int]:
        return *self.kernel_size, self.in_channels, self.out_channels

    def _compute(self, features: Tensor, neighbours: sparse_conv.NeighbourMap) -> Tensor:
        weight = self.weight.to(features.dtype).movedim(-1, 0)
        return sparse_conv.sparse_conv(features, weight, neighbours, self.bias)

    def _is_pointwise(self) -> bool:
        """A kernel of one cell is no special case: it has its stride, its padding and its key."""
        return False


class _Convolution3d(SparseConvolution):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
        bias: bool = True,
        indice_key: str | None = None,
        mode: str = "mmcv",
    ) -> None:
        sizes = in_channels, out_channels, kernel_size, stride, padding, dilation, groups
        super().__init__(
            3, *sizes, bias, self.subm, inverse=self.inverse, indice_key=indice_key, mode=mode
        )


class SparseConv3d(_Convolution3d):
    pass


class SubMConv3d(_Convolution3d):
    subm = True


class SparseInverseConv3d(_Convolution3d):
    inverse = True


def _with_norm(layer: SparseConvolution, norm: Any) -> SparseConvolution:
    fused = copy.deepcopy(layer)
    scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
    bias = 0 if layer.bias is None else layer.bias
    fused.weight = nn.Parameter(layer.weight * scale)
    fused.bias = nn.Parameter((bias - norm.running_mean) * scale + norm.bias)
    fused.fused_bn = True
    return fused


class SparseSequential(SparseModule, sparse_conv.SparseSequential):
    def fused(self) -> "SparseSequential":
        """For inference: each batch norm that follows a convolution becomes part of it."""
        modules: list[Any] = []
        for module in self:
            if isinstance(module, nn.BatchNorm1d) and modules and is_sparse_conv(modules[-1]):
                modules[-1] = _with_norm(modules[-1], module)
            else:
                modules.append(module)
        return SparseSequential(*modules)


def is_sparse_conv(module: nn.Module) -> bool:
    return isinstance(module, SparseConvolution)


def _by_name(*members: Any) -> dict[str, Any]:
    return {member.__name__: member for member in members}


_LAYERS = SparseConvolution, SparseConv3d, SubMConv3d, SparseInverseConv3d
NAMES = _by_name(SparseConvTensor, SparseModule, SparseSequential, *_LAYERS)
# Only the containers' own module has these.
HELPERS = _by_name(ToDense, RemoveGrid, is_spconv_module, is_sparse_conv)
