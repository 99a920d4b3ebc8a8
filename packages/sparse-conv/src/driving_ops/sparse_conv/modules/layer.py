"""What convolution and pooling layers have in common: their geometry, and finding their map."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_compiling

from .._runtime import checks
from .._runtime.torch_internals import promise
from ..neighbours.api import map_between_grids, submanifold_map
from ..neighbours.neighbour_map import NeighbourMap
from ..neighbours.sizes import Sizes, check_kernel, check_sizes, output_grid, per_axis
from .containers import SparseModule
from .shared_map import SharedMap
from .tensor import SparseConvTensor

_MOST_SITES = "max_num_voxels_during_training"


class SparseLayer(SparseModule):
    """A layer that slides a kernel over the sites. Its attributes are named as in spconv."""

    subm = transposed = inverse = False
    output_padding: Sequence[int] = ()

    def __init__(
        self,
        ndim: int,
        kernel_size: Sizes,
        stride: Sizes,
        padding: Sizes,
        dilation: Sizes,
        indice_key: str | None,
        algo: object,
        record_voxel_count: bool,
        name: str | None,
    ) -> None:
        super().__init__(name)
        self.ndim = checks.integer("ndim", ndim)
        if self.ndim not in (2, 3):
            raise ValueError(f"ndim must be 2 or 3, got {ndim}")
        self.kernel_size = per_axis("kernel_size", kernel_size, ndim)
        self.stride = per_axis("stride", stride, ndim)
        self.padding = per_axis("padding", padding, ndim)
        self.dilation = per_axis("dilation", dilation, ndim)
        check_kernel(self.kernel_size, self.dilation, ndim)
        check_sizes("stride", self.stride, ndim)
        check_sizes("padding", self.padding, ndim, least=0)
        self.indice_key, self.algo, self.record_voxel_count = indice_key, algo, record_voxel_count
        if record_voxel_count:
            self.register_buffer(_MOST_SITES, torch.zeros(1, dtype=torch.int32))

    def get_max_num_voxels(self) -> Tensor | None:
        """With `record_voxel_count`, the most output sites of any call."""
        return self._buffers.get(_MOST_SITES)

    def extra_repr(self) -> str:
        names = ["kernel_size", "stride", "padding", "dilation", "indice_key"]
        return ", ".join(f"{name}={getattr(self, name)!r}" for name in names)

    def forward(self, input: SparseConvTensor) -> SparseConvTensor:
        self._check_input(input)
        return self._over_map(input)

    def _over_map(self, input: SparseConvTensor) -> SparseConvTensor:
        features, shared = input.features, input.find_indice_pair(self.indice_key)
        if shared is None:
            shared = self._build_map(input)
        else:
            self._check_geometry(input, shared)
            features = self._checked_features(input, shared)
        neighbours = shared.neighbours.inverse() if self.inverse else shared.neighbours
        output = input.replace_feature(self._compute(features, neighbours))
        output.indices = (shared.inputs if self.inverse else shared.outputs).as_indices()
        output.spatial_shape = list(neighbours.shape)
        output.indice_dict = self._maps_after(input, shared)
        if (most_sites := self.get_max_num_voxels()) is not None:
            most_sites.clamp_(min=output.indices.shape[0])
        return output

    def _compute(self, features: Tensor, neighbours: NeighbourMap) -> Tensor:
        raise NotImplementedError

    def _check_input(self, input: SparseConvTensor) -> None:
        if not isinstance(input, SparseConvTensor):
            raise TypeError(f"input must be a SparseConvTensor, got {type(input).__name__}")
        checks.shapes(("indices", input.indices, ("N", 1 + self.ndim)))
        input._check_rows()

    def _window(self) -> tuple[int, ...]:
        """As `SharedMap` keeps it."""
        if self.subm:
            return tuple(self.dilation)
        extra = self.output_padding if self.transposed else ()
        return *self.stride, *self.padding, *self.dilation, *extra

    def _output_grid(self, grid: Sequence[int]) -> list[int]:
        sizes = self.kernel_size, self.stride, self.padding
        if self.transposed:
            # spconv's grid takes no account of dilation here, unlike torch's.
            return output_grid(grid, *sizes, [1] * self.ndim, True, self.output_padding)
        return output_grid(grid, *sizes, self.dilation, False)

    def _build_map(self, input: SparseConvTensor) -> SharedMap:
        if self.inverse:
            raise ValueError(
                "indice_key must name the map of an earlier convolution or pooling layer, among "
                f"{list(input.indice_dict)}, got {self.indice_key!r}"
            )
        coors, grid = input.indices, per_axis("spatial_shape", input.spatial_shape, self.ndim)
        if self.subm:
            neighbours = submanifold_map(coors, grid, self.kernel_size, self.dilation)
        else:
            sizes = self.kernel_size, self.stride, self.padding, self.dilation
            neighbours = map_between_grids(
                coors, grid, self._output_grid(grid), *sizes, self.transposed
            )
            if is_compiling():
                neighbours = _fit_for_batch_norm(neighbours)
        return SharedMap(neighbours, self._window(), coors)

    def _maps_after(self, input: SparseConvTensor, shared: SharedMap) -> dict[Any, SharedMap]:
        """A copy, so that two branches from one tensor may use a key differently."""
        added = {} if self.indice_key is None else {self.indice_key: shared}
        return {**input.indice_dict, **added}

    def _check_geometry(self, input: SparseConvTensor, shared: SharedMap) -> None:
        """That this layer would have built the map which it found, or can invert it."""
        kernel_size = list(shared.neighbours._kernel_size)
        if shared.is_submanifold != self.subm:
            kinds = ["a layer that changes the sites", "a submanifold layer"]
            raise self._key_error(f"of {kinds[self.subm]}", f"is of {kinds[not self.subm]}")
        if kernel_size != list(self.kernel_size):
            raise self._key_error(f"with kernel_size {self.kernel_size}", f"has {kernel_size}")
        if not self.inverse and shared.window != self._window():
            sizes = "dilation" if self.subm else "stride, padding, dilation and any output_padding"
            raise self._key_error(
                f"with {sizes} {list(self._window())}", f"has {list(shared.window)}"
            )

    def _checked_features(self, input: SparseConvTensor, shared: SharedMap) -> Tensor:
        """The input's features, if its sites are those which the map that it found reads."""
        sites = shared.outputs if self.inverse else shared.inputs
        grid = list(shared.neighbours.shape if self.inverse else shared.neighbours._sizes_at(2))
        indices, count = input.indices, sites.coors.shape[0]
        if grid != list(input.spatial_shape):
            raise self._key_error(f"for spatial_shape {input.spatial_shape}", f"is for {grid}")
        if checks.known_true(indices.shape[0] != count):
            raise self._key_error(f"for the input's {indices.shape[0]} sites", f"is for {count}")
        if sites.are_surely(indices):
            return input.features
        if is_compiling() or not indices.is_cpu:
            # Raising would take a wait for the device, or a break in the graph.
            return input.features * torch.where((indices == sites.coors).all(), 1.0, torch.nan)
        if not torch.equal(indices, sites.coors):
            raise self._key_error(
                "for the input's sites", "was built before its indices were edited or replaced"
            )
        return input.features

    def _key_error(self, wanted: str, found: str) -> ValueError:
        return ValueError(
            f"indice_key must name a map {wanted}, got {self.indice_key!r}, whose map {found}"
        )

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *rest: Any) -> None:
        """A checkpoint made without `record_voxel_count` loads into a layer with it."""
        if _MOST_SITES in self._buffers:
            state_dict.setdefault(prefix + _MOST_SITES, torch.zeros(1, dtype=torch.int32))
        super()._load_from_state_dict(state_dict, prefix, *rest)


def _fit_for_batch_norm(neighbours: NeighbourMap) -> NeighbourMap:
    """Batch norm asks whether it has 0 rows or 1, and cannot be traced without an answer."""
    sites, count = neighbours._input_coors, neighbours.coors.shape[0]
    if checks.known_true(sites.shape[0] == 0):
        # The outputs' side is as empty as the inputs', whose length the tracer knows.
        return NeighbourMap((sites, neighbours._stored_reverse) * 2, neighbours._sizes)
    if not checks.known_true(count < 2):
        promise(count >= 2)
    return neighbours
