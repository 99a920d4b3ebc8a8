"""The functions under mmcv's sparse layers.

The layers stay mmcv's own, and with them their weights, their keys and the shortcut for 1 x 1
kernels. They get a `Pairs` where the binary would give tensors of index pairs.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, wraps
from typing import Any

import torch
from torch import Tensor

from ..calls.gradients import gradients
from ..catalog import is_installed
from ..packages import sparse_conv


@dataclass(frozen=True)
class Pairs:
    neighbours: sparse_conv.NeighbourMap
    kernel_size: list[int]
    # How many taps the map has beyond `kernel_size`, at the end of each axis.
    spare_taps: list[int]
    # The map's outputs that lie in mmcv's grid, if that is not the map's own.
    kept_rows: Tensor | None = None

    @property
    def shape(self) -> tuple[int]:
        return (math.prod(self.kernel_size),)

    def to(self, device: torch.device) -> "Pairs":
        return self

    def kept(self, rows: Tensor) -> Tensor:
        return rows if self.kept_rows is None else rows[self.kept_rows]

    def weight(self, filters: Tensor) -> Tensor:
        """From mmcv's `[*kernel, Cin, Cout]`.

        A layer takes its key's pairs whatever its own kernel is, and reads as many of its first
        taps as they have. Cylinder3D's checkpoints were trained that way.
        """
        taps = filters.flatten(0, -3)
        if len(taps) < self.shape[0]:
            raise ValueError(
                f"kernel_size must have the {self.shape[0]} taps of the layer that made its "
                f"indice_key's pairs, or more, got {list(filters.shape[:-2])}"
            )
        weight: Tensor = taps[: self.shape[0]].unflatten(0, self.kernel_size).movedim(-1, 0)
        if not any(self.spare_taps):
            return weight
        ends = [end for spare in reversed(self.spare_taps) for end in (0, spare)]
        return torch.nn.functional.pad(weight, [0, 0, *ends])


def _per_axis(sizes: Any, axes: int) -> list[int]:
    return [int(size) for size in (sizes if isinstance(sizes, list | tuple) else [sizes] * axes)]


def _transposed_pairs(indices: Tensor, shape: Sequence[int], *window: list[int]) -> Pairs:
    """mmcv sizes the output grid as if there were no dilation, and adds `out_padding` to it."""
    kernel, stride, padding, dilation, out_padding = window
    axes = zip(map(int, shape), kernel, stride, padding, out_padding, strict=True)
    grid = [(n - 1) * s - 2 * p + k + more for n, k, s, p, more in axes]
    roomy = [int(cells) + more for cells, more in zip(shape, out_padding, strict=True)]
    neighbours = sparse_conv.conv_map(
        indices, roomy, kernel, stride, padding, dilation, transposed=True
    )
    if list(neighbours.shape) == grid:
        return Pairs(neighbours, kernel, [])
    inside = (neighbours.coors[:, 1:] < indices.new_tensor(grid)).all(1)
    return Pairs(neighbours, kernel, [], inside.nonzero()[:, 0])


def get_indice_pairs(
    indices: Tensor,
    batch_size: int,
    spatial_shape: Sequence[int],
    ksize: Any = 3,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    out_padding: Any = 0,
    subm: bool = False,
    transpose: bool = False,
    grid: Tensor | None = None,
) -> tuple[Tensor, Pairs, Pairs]:
    """The outputs' sites, the pairs, and the pairs again in place of their counts."""
    window = [
        _per_axis(sizes, indices.shape[-1] - 1)
        for sizes in (ksize, stride, padding, dilation, out_padding)
    ]
    kernel = window[0]
    if subm:
        # An even kernel is the next odd one without its last tap.
        odd = [size | 1 for size in kernel]
        neighbours = sparse_conv.submanifold_map(indices, spatial_shape, odd, dilation)
        pairs = Pairs(neighbours, kernel, [1 - size % 2 for size in kernel])
        return indices, pairs, pairs
    if transpose:
        pairs = _transposed_pairs(indices, spatial_shape, *window)
    else:
        pairs = Pairs(sparse_conv.conv_map(indices, spatial_shape, *window[:4]), kernel, [])
    return pairs.kept(pairs.neighbours.coors), pairs, pairs


def convolve(features: Tensor, filters: Tensor, pairs: Pairs, *counts: Any) -> Tensor:
    return pairs.kept(sparse_conv.sparse_conv(features, pairs.weight(filters), pairs.neighbours))


def convolve_back(features: Tensor, filters: Tensor, pairs: Pairs, *counts: Any) -> Tensor:
    if pairs.kept_rows is not None:
        every_row = features.new_zeros(len(pairs.neighbours.coors), features.shape[1])
        features = every_row.index_copy(0, pairs.kept_rows, features)
    return sparse_conv.sparse_conv(features, pairs.weight(filters), pairs.neighbours.inverse())


def indice_conv(
    features: Tensor,
    filters: Tensor,
    indice_pairs: Pairs,
    indice_pair_num: Pairs,
    num_activate_out: int,
    inverse: bool = False,
    subm: bool = False,
) -> Tensor:
    return (convolve_back if inverse else convolve)(features, filters, indice_pairs)


def indice_conv_backward(
    features: Tensor,
    filters: Tensor,
    out_bp: Tensor,
    indice_pairs: Pairs,
    indice_pair_num: Pairs,
    inverse: bool = False,
    subm: bool = False,
) -> tuple[Tensor, ...]:
    forward = partial(convolve_back if inverse else convolve, pairs=indice_pairs)
    return gradients(forward, out_bp, features, filters)


def convolve_with_bias(
    features: Tensor,
    filters: Tensor,
    bias: Tensor,
    pairs: Pairs,
    pair_counts: Pairs,
    output_count: int,
    inverse: bool,
    subm: bool,
) -> Tensor:
    return indice_conv(features, filters, pairs, pair_counts, output_count, inverse).add_(bias)


def max_pool(features: Tensor, indice_pairs: Pairs, *counts: Any, **named_counts: Any) -> Tensor:
    """On every device, mmcv's maximum starts from zero."""
    if any(indice_pairs.spare_taps):
        raise ValueError(
            f"kernel_size must be odd in submanifold pooling, got {indice_pairs.kernel_size}"
        )
    maxima = sparse_conv.sparse_max_pool(features, indice_pairs.neighbours)
    return indice_pairs.kept(maxima).clamp(min=0)


def max_pool_backward(
    features: Tensor,
    out_features: Tensor,
    out_bp: Tensor,
    indice_pairs: Pairs,
    indice_pair_num: Pairs,
) -> Tensor:
    return gradients(partial(max_pool, indice_pairs=indice_pairs), out_bp, features)[0]


_Call = Callable[..., Any]


def _where(applies: Callable[..., bool], ours: _Call) -> Callable[[_Call], _Call]:
    """A decorator that leaves the other calls to mmcv's function, and so to its binary."""

    def decorate(theirs: _Call) -> _Call:
        @wraps(theirs)
        def call(*arguments: Any, **keywords: Any) -> Any:
            return (ours if applies(*arguments, **keywords) else theirs)(*arguments, **keywords)

        return call

    return decorate


def _can_map(indices: Tensor, *arguments: Any, **keywords: Any) -> bool:
    return _IS_INSTALLED and indices.shape[-1] != 5  # four axes and the sample


def _has_our_pairs(*arguments: Any, **keywords: Any) -> bool:
    return any(isinstance(argument, Pairs) for argument in (*arguments, *keywords.values()))


_IS_INSTALLED = is_installed("sparse-conv")

# Without the package or a binary, these raise the error that names the package.
BINARY_STAND_INS = {
    f"get_indice_pairs_{axes}d_{direction}": sparse_conv.conv_map
    for axes in (2, 3)
    for direction in ("forward", "backward")
    if not _IS_INSTALLED
}
WRAPPED = {
    "mmcv.ops.sparse_ops": {
        "get_indice_pairs": _where(_can_map, get_indice_pairs),
        "fused_indice_conv": _where(_has_our_pairs, convolve_with_bias),
        "indice_conv": _where(_has_our_pairs, indice_conv),
        "indice_conv_backward": _where(_has_our_pairs, indice_conv_backward),
        "indice_maxpool": _where(_has_our_pairs, max_pool),
        "indice_maxpool_backward": _where(_has_our_pairs, max_pool_backward),
    },
    "mmcv.ops.sparse_functional": {
        "indice_conv": _where(_has_our_pairs, convolve),
        "indice_subm_conv": _where(_has_our_pairs, convolve),
        "indice_inverse_conv": _where(_has_our_pairs, convolve_back),
        "indice_maxpool": _where(_has_our_pairs, max_pool),
    },
}
