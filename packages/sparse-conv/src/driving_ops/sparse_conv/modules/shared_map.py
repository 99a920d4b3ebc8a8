"""A map under an `indice_key`, and how a later layer knows that its sites are still the map's."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_compiling

from .._runtime.torch_internals import edit_count, register_tensor_holder
from ..neighbours.neighbour_map import NeighbourMap


class Sites:
    """One side of a map: its own copy of the sites, and the `indices` that users see and may edit.

    While those are the same tensor and unedited, nothing needs comparing.
    """

    def __init__(self, coors: Tensor, indices: Tensor | None = None) -> None:
        self.coors = coors
        self._indices = indices
        self._edits = None if indices is None else edit_count(indices)

    def are_surely(self, indices: Tensor) -> bool:
        if is_compiling() or self._edits is None:
            return False
        return indices is self._indices and edit_count(indices) == self._edits

    def as_indices(self) -> Tensor:
        """The sites, for a layer's result."""
        if is_compiling():
            return self.coors.clone()
        if self._indices is None or not self.are_surely(self._indices):
            with torch.inference_mode(False):  # whose tensors do not count their edits
                self._indices = self.coors.clone()
            self._edits = edit_count(self._indices)
        return self._indices


class SharedMap:
    """A layer's map, with what a later layer must match to use it.

    `window` has the layer's sizes other than its kernel, one after another. `indices` are those
    from which the map was just built.
    """

    def __init__(
        self, neighbours: NeighbourMap, window: Sequence[int], indices: Tensor | None = None
    ) -> None:
        self.neighbours, self.window = neighbours, tuple(window)
        self.inputs = Sites(neighbours._input_coors, indices)
        self.outputs = self.inputs if self.is_submanifold else Sites(neighbours.coors)

    @property
    def is_submanifold(self) -> bool:
        return self.neighbours._reverse is None

    def __reduce__(self) -> tuple[Any, ...]:
        """Copies of tensors count their edits anew, so a copy of this trusts none."""
        return SharedMap, (self.neighbours, self.window)


def _from_parts(parts: Sequence[Any], window: Sequence[int]) -> SharedMap:
    return SharedMap(parts[0], window)


register_tensor_holder(
    SharedMap, "driving_ops.sparse_conv.SharedMap", ["neighbours"], "window", _from_parts
)
