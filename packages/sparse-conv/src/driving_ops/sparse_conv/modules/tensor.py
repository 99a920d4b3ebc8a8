"""The public `SparseConvTensor`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, SupportsIndex, TypeVar

import torch
from torch import Tensor
from torch.compiler import is_compiling

from .._runtime import checks
from .._runtime.torch_internals import register_tensor_holder
from ..neighbours.sizes import Sizes, count_axes, per_axis
from .shared_map import SharedMap

_PUBLIC_PATH = "driving_ops.sparse_conv.SparseConvTensor"
_Self = TypeVar("_Self", bound="SparseConvTensor")


# DistributedDataParallel looks for a model's results in a dataclass, and in no other class.
@dataclass(init=False, repr=False, eq=False)
class SparseConvTensor:
    """Features at the occupied sites of a batch of grids, as the layers take and give them.

    Every attribute may be assigned. The arguments after `batch_size` are spconv's; those that tune
    or time its kernels have no effect.

    Attributes:
        features: `[N, C]`, a row for each site.
        indices: int32 or int64 `[N, 1 + k]` for k = 2 or 3, the sample and cell of each site.
        spatial_shape: the grid, as a list of k integers.
        batch_size: the number of samples.
        indice_dict: the maps that earlier layers left, by their `indice_key`.
    """

    features: Tensor
    indices: Tensor
    spatial_shape: list[int]
    batch_size: int
    indice_dict: dict[Any, SharedMap]

    def __init__(
        self,
        features: Tensor,
        indices: Tensor,
        spatial_shape: Sizes,
        batch_size: SupportsIndex,
        grid: Tensor | None = None,
        voxel_num: Tensor | None = None,
        indice_dict: dict[Any, SharedMap] | None = None,
        benchmark: bool = False,
        permanent_thrust_allocator: bool = False,
        enable_timer: bool = False,
        force_algo: object = None,
    ) -> None:
        checks.tensors(features=features, indices=indices)
        # Their rows are compared by the layers: models replace one and then the other.
        checks.shapes(("features", features, ("N", "C")))
        self.features = features
        self.indices = indices
        self.spatial_shape = per_axis(
            "spatial_shape", _without_whole_floats(spatial_shape), count_axes(indices, "indices")
        )
        self.batch_size = checks.integer("batch_size", batch_size)
        checks.at_least("batch_size", self.batch_size, 0)
        self.indice_dict = {} if indice_dict is None else indice_dict
        self.grid = grid
        self.voxel_num = voxel_num
        self.benchmark = benchmark

    @classmethod
    def from_dense(cls: type[_Self], x: Tensor) -> _Self:
        """The cells of `x`, `[B, *spatial_shape, C]`, in which any channel is not zero."""
        checks.tensors(x=x)
        if x.ndim not in (4, 5):
            raise ValueError(f"x must have 4 or 5 dimensions, channels last, got {list(x.shape)}")
        sites = x.ne(0).any(-1).nonzero()
        return cls(x[sites.unbind(1)], sites.int().contiguous(), x.shape[1:-1], x.shape[0])

    def dense(self, channels_first: bool = True) -> Tensor:
        """`[B, C, *spatial_shape]`, or `[B, *spatial_shape, C]`, with zeros where no site is."""
        self._check_rows()
        features, (sample, *cell) = self._within_the_grid()
        channels = features.shape[1]
        # Rows go straight to their places, as transposing a whole grid costs far more.
        places: tuple[Any, ...]
        if channels_first:
            shape, places = (channels, *self.spatial_shape), (sample, slice(None), *cell)
        else:
            shape, places = (*self.spatial_shape, channels), (sample, *cell)
        result = features.new_zeros(self.batch_size, *shape)
        result[places] = features
        return result

    def replace_feature(self: _Self, feature: Tensor) -> _Self:
        """A tensor with these features, and the same sites and maps."""
        return self.__class__(  # torch 2.6 cannot compile a call of type(self)
            feature,
            self.indices,
            self.spatial_shape,
            self.batch_size,
            self.grid,
            self.voxel_num,
            self.indice_dict,
        )

    def shadow_copy(self: _Self) -> _Self:
        """A copy that shares all its tensors with this one."""
        return self.replace_feature(self.features)

    def select_by_index(self: _Self, valid_indices: Tensor) -> _Self:
        """The rows that an index or a mask picks, without the maps, which no longer fit."""
        features, indices = self.features[valid_indices], self.indices[valid_indices]
        return self.__class__(features, indices, self.spatial_shape, self.batch_size)

    def find_indice_pair(self, key: object) -> SharedMap | None:
        """What a layer left under `key`, if any did. Its contents are internal."""
        return None if key is None else self.indice_dict.get(key)

    @property
    def spatial_size(self) -> int:
        """The cells in one sample's grid."""
        return math.prod(self.spatial_shape)

    def minus(self: _Self) -> _Self:
        return self.replace_feature(-self.features)

    def __add__(self: _Self, other: "SparseConvTensor | Tensor") -> _Self:
        """Adds row by row, so another sparse tensor must have the same sites in the same order."""
        addend = other.features if isinstance(other, SparseConvTensor) else other
        return self.replace_feature(self.features + addend)

    def __radd__(self: _Self, other: Tensor) -> _Self:
        return self + other

    def __repr__(self) -> str:
        return (
            f"SparseConvTensor(features {list(self.features.shape)}, "
            f"spatial_shape={self.spatial_shape}, batch_size={self.batch_size})"
        )

    def _check_rows(self) -> None:
        checks.shapes(
            ("indices", self.indices, ("N", 1 + len(self.spatial_shape))),
            ("features", self.features, ("N", "C")),
        )

    def _within_the_grid(self) -> tuple[Tensor, list[Tensor]]:
        """The features and the columns of `indices`, safe to index with."""
        features, sites = self.features, self.indices.to(self.features.device).long()
        sizes = [self.batch_size, *self.spatial_shape]
        columns = [sites[:, axis].clamp(0, size - 1) for axis, size in enumerate(sizes)]
        outside = (torch.stack(columns, 1) != sites).any(1)
        if is_compiling() or not sites.is_cpu:
            # Raising would take a wait for the device, or a break in the graph.
            return features.masked_fill(outside[:, None], math.nan), columns
        if outside.any():
            raise ValueError(
                f"indices must lie within batch_size and spatial_shape, {sizes}, "
                f"got {sites[outside][0].tolist()}"
            )
        return features, columns

    @property
    def _sizes(self) -> tuple[int, ...]:
        return self.batch_size, *self.spatial_shape


def _without_whole_floats(sizes: Any) -> Any:
    """Models divide their range by the voxel's size, round, and pass the floats to spconv."""
    if isinstance(sizes, (int, torch.SymInt)):
        return sizes
    plain = sizes.tolist() if hasattr(sizes, "tolist") else sizes
    if isinstance(plain, (list, tuple)):
        return [_without_whole_floats(size) for size in plain]
    return int(plain) if isinstance(plain, float) and plain.is_integer() else sizes


def _from_parts(parts: Sequence[Any], sizes: Sequence[int]) -> SparseConvTensor:
    """Skips the checks, since torch also fills pytrees with things that are not tensors."""
    tensor = SparseConvTensor.__new__(SparseConvTensor)
    tensor.features, tensor.indices, tensor.indice_dict = parts
    tensor.batch_size, tensor.spatial_shape = sizes[0], list(sizes[1:])
    tensor.grid, tensor.voxel_num, tensor.benchmark = None, None, False
    return tensor


register_tensor_holder(
    SparseConvTensor,
    _PUBLIC_PATH,
    ["features", "indices", "indice_dict"],
    "_sizes",
    _from_parts,
)
# It only holds data, and `torch.export.load` meets it among a program's example inputs.
torch.serialization.add_safe_globals([(SparseConvTensor, _PUBLIC_PATH)])
