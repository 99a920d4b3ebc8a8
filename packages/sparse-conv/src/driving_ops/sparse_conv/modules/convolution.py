"""The layer behind all the public convolution modules."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from .._runtime import checks
from ..neighbours.api import identity_map
from ..neighbours.neighbour_map import NeighbourMap
from ..neighbours.sizes import Sizes, check_sizes, per_axis
from ..sparse_conv.api import sparse_conv
from .layer import SparseLayer
from .tensor import SparseConvTensor

__all__ = ["SparseConvolution"]  # compat builds on it


class SparseConvolution(SparseLayer):
    """A convolution of any kind, with `weight` `[out_channels, *kernel_size, in_channels]`.

    `algo`, `fp32_accum` and `large_kernel_fast_algo` choose among spconv's kernels, and have no
    effect: sums always accumulate in at least float32.
    """

    # mmdet3d makes every `SparseModule` read a weight of any other version in mmcv's layout.
    _version = 2

    def __init__(
        self,
        ndim: int,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes = 3,
        stride: Sizes = 1,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        bias: bool = True,
        subm: bool = False,
        output_padding: Sizes = 0,
        transposed: bool = False,
        inverse: bool = False,
        indice_key: str | None = None,
        algo: object = None,
        fp32_accum: bool | None = None,
        record_voxel_count: bool = False,
        *,
        large_kernel_fast_algo: bool = False,
        name: str | None = None,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        counts = record_voxel_count and not subm and not inverse
        super().__init__(
            ndim, kernel_size, stride, padding, dilation, indice_key, algo, counts, name
        )
        self.in_channels = checks.integer("in_channels", in_channels)
        self.out_channels = checks.integer("out_channels", out_channels)
        checks.at_least("in_channels", self.in_channels, 1)
        checks.at_least("out_channels", self.out_channels, 1)
        if groups != 1:
            raise ValueError(f"groups must be 1, got {groups}")
        self.groups, self.fp32_accum = groups, fp32_accum
        self.subm, self.transposed, self.inverse = bool(subm), bool(transposed), bool(inverse)
        self.output_padding = per_axis("output_padding", output_padding, ndim)
        check_sizes("output_padding", self.output_padding, ndim, least=0)
        self.conv1x1 = self._is_pointwise()
        self.weight = nn.Parameter(torch.empty(self._weight_shape(), device=device, dtype=dtype))
        self.bias: nn.Parameter | None
        self.register_parameter(
            "bias", nn.Parameter(self.weight.new_empty(self.out_channels)) if bias else None
        )
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """As torch's dense convolutions do: uniform within 1 / sqrt(an output's inputs)."""
        bound = 1 / math.sqrt(self.in_channels * math.prod(self.kernel_size))
        nn.init.uniform_(self.weight, -bound, bound)
        if self.bias is not None:
            nn.init.uniform_(self.bias, -bound, bound)

    def extra_repr(self) -> str:
        channels = f"{self.in_channels}, {self.out_channels}"
        return f"{channels}, {super().extra_repr()}, bias={self.bias is not None}"

    def forward(
        self, input: SparseConvTensor, add_input: SparseConvTensor | None = None
    ) -> SparseConvTensor:
        """`add_input`, which must have the result's sites, is added to it."""
        self._check_input(input)
        leads_back = self.inverse and self.indice_key in input.indice_dict
        is_pointwise = self.conv1x1 and not leads_back
        output = self._pointwise(input) if is_pointwise else self._over_map(input)
        return output if add_input is None else output + add_input

    def _weight_shape(self) -> Sequence[int]:
        return self.out_channels, *self.kernel_size, self.in_channels

    def _compute(self, features: Tensor, neighbours: NeighbourMap) -> Tensor:
        return sparse_conv(features, self.weight, neighbours, self.bias)

    def _check_input(self, input: SparseConvTensor) -> None:
        super()._check_input(input)
        checks.shapes(("features", input.features, ("N", self.in_channels)))

    def _is_pointwise(self) -> bool:
        """Whether each output reads only the input in its own row, and so no map is needed."""
        if math.prod(self.kernel_size) > 1 or (math.prod(self.stride) > 1 and not self.subm):
            return False
        if any(self.padding) and not self.subm:
            raise ValueError(
                f"padding must be 0 where kernel_size and stride are 1, got {self.padding}"
            )
        return True

    def _pointwise(self, input: SparseConvTensor) -> SparseConvTensor:
        # Not a transpose: spconv reads this weight's memory so, and its checkpoints depend on it.
        matrix = self.weight.reshape(self.in_channels, self.out_channels)
        weight = matrix.t().reshape(self.weight.shape)
        neighbours = identity_map(input.indices, input.spatial_shape)
        output = input.replace_feature(sparse_conv(input.features, weight, neighbours, self.bias))
        if self.transposed:
            output.spatial_shape = self._output_grid(input.spatial_shape)
        return output

    def _load_from_state_dict(
        self, state_dict: dict[str, Any], prefix: str, metadata: dict[str, Any], *rest: Any
    ) -> None:
        """A weight whose shape shows that it has our layout needs no version: see `_version`."""
        shape = getattr(state_dict.get(f"{prefix}weight"), "shape", None)
        if shape == self.weight.shape and len(set(self.weight.shape)) > 1:
            metadata = {**metadata, "version": self._version}
        super()._load_from_state_dict(state_dict, prefix, metadata, *rest)
