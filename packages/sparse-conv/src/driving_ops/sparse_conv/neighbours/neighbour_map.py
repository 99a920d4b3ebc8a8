"""The public `NeighbourMap`."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._runtime.torch_internals import register_tensor_holder


class NeighbourMap:
    """Which input rows each output site reads. `submanifold_map` and `conv_map` make one.

    It depends on the sites alone, so every layer with its geometry can share it. Its contents may
    change between releases: build it again rather than saving it.

    Attributes:
        coors: int32 `[M, 1 + k]`, the sample and cell of each output.
        shape: the outputs' grid.
    """

    def __init__(self, tensors: Sequence[Tensor], sizes: Sequence[int]) -> None:
        self.coors, self._table, self._input_coors, self._stored_reverse = tensors
        self._sizes = tuple(sizes)  # whether it is submanifold, the kernel, and then both grids

    @property
    def shape(self) -> tuple[int, ...]:
        return self._sizes_at(1)

    def inverse(self) -> "NeighbourMap":
        """The map from these outputs back to the original rows, in their order.

        A convolution over it is the transposed convolution, read at the original sites.
        """
        reverse = self._stored_reverse
        if self._reverse is None:
            taps = reverse.shape[0] - 1
            reverse = torch.cat([reverse[:taps].flip(0), reverse[taps:]])
        return NeighbourMap(
            (self._input_coors, reverse, self.coors, self._table),
            (False, *self._kernel_size, *self._sizes_at(2), *self.shape),
        )

    def __repr__(self) -> str:
        return (
            f"NeighbourMap({self._input_coors.shape[0]} inputs, {self.coors.shape[0]} outputs, "
            f"shape={self.shape}, kernel_size={self._kernel_size})"
        )

    @property
    def _kernel_size(self) -> tuple[int, ...]:
        return self._sizes_at(0)

    @property
    def _reverse(self) -> Tensor | None:
        """As the ops take it: see tables.py."""
        return None if self._sizes[0] else self._stored_reverse

    def _sizes_at(self, place: int) -> tuple[int, ...]:
        axes = len(self._sizes) // 3
        return self._sizes[1 + place * axes : 1 + (place + 1) * axes]


def check_neighbours(neighbours: Any) -> None:
    if not isinstance(neighbours, NeighbourMap):
        raise TypeError(
            "neighbours must be a NeighbourMap from submanifold_map or conv_map, "
            f"got {type(neighbours).__name__}"
        )


register_tensor_holder(
    NeighbourMap,
    "driving_ops.sparse_conv.NeighbourMap",
    ["coors", "_table", "_input_coors", "_stored_reverse"],
    "_sizes",
)
