"""The convolution on every device: attention's kernels gather columns, and torch multiplies them.

Each tap of each output is a query with one point, and each group of offsets is a head. Columns are
made for a block of outputs at a time, and again in the backward pass, so they are never all held.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from .._runtime.accelerator.tiling import ceil_div
from .._runtime.dtypes import sum_dtype
from ..attention import function as attention
from . import products
from .layer import Layer
from .products import dense

# The allocator reuses a CPU block of this size without page faults. A device needs few launches.
_CPU_BLOCK_BYTES = 16 << 20
_DEVICE_BLOCK_BYTES = 256 << 20

_Points = tuple[Tensor, Tensor]  # attention's locations and weights


class Grads(NamedTuple):
    """Tensors to fill, or None for those that are not wanted. `mask` comes only with `offset`."""

    input: Tensor | None
    offset: Tensor | None
    weight: Tensor | None
    mask: Tensor | None


class Columns:
    def __init__(self, layer: Layer) -> None:
        self._layer = layer
        self._dtype, self._product_dtype = products.column_dtypes(layer.input)
        # Built on the device, since a copy from the host would wait for it.
        sizes = torch.zeros(3, dtype=torch.int32, device=layer.input.device)
        sizes[0].fill_(layer.input.shape[2])
        sizes[1].fill_(layer.input.shape[3])
        self._level = sizes[None, :2], sizes[2:]
        # [groups, Cout / groups, taps * Cin / groups]
        by_tap = dense(layer.weight.permute(0, 2, 3, 1), self._product_dtype)
        self._weight = by_tap.flatten(1).unflatten(0, (layer.weight_groups, -1))
        # [h, w, kh, kw, 1, 2] of (x, y)
        ys, xs = layer.undeformed_taps(0)[:, None, :, None], layer.undeformed_taps(1)[:, None]
        self._taps = torch.stack(torch.broadcast_tensors(xs, ys), -1)[..., None, :]

    def convolve(self, bias: Tensor | None, result: Tensor) -> None:
        if bias is not None:
            bias = bias.to(self._product_dtype)
        sample_runs, line_runs = self._blocks()
        for samples in sample_runs:
            maps = self._maps(samples)
            for lines in line_runs:
                columns = self._gather(maps, self._points(samples, lines))
                sums = products.multiply(self._weight, columns, bias)
                _fill(result[samples, :, lines].transpose(0, 1), sums)
                del columns  # so that the next block reuses its memory

    def differentiate(self, grad: Tensor, grads: Grads) -> None:
        of_weight = None
        # Any output may read any pixel, so each block has a gradient for its whole samples. Blocks
        # with more columns than that has values keep the cost of adding those up in proportion.
        sample_runs, line_runs = self._blocks(least_values=2 * self._layer.input[0].numel())
        # Parts of a sum must not be rounded to half.
        part_dtype = self._dtype if len(line_runs) == 1 else sum_dtype(self._dtype)
        pixels = self._layer.input[0, 0].numel()
        for samples in sample_runs:
            maps, of_maps = self._maps(samples), None
            for lines in line_runs:
                points = self._points(samples, lines)
                of_sums = products.in_groups(grad[samples, :, lines], self._weight)
                if grads.weight is not None:
                    part = products.weight_grad(of_sums, self._weight, self._gather(maps, points))
                    of_weight = _add(of_weight, part)
                if grads.input is None and grads.offset is None:
                    continue
                columns = self._by_head(products.columns_grad(of_sums, self._weight), maps)
                if grads.offset is not None:
                    found = attention.point_grads(columns, maps, *self._level, *points, True)
                    self._fill_tap_grads(grads, samples, lines, found)
                if grads.input is not None:
                    columns = columns.to(part_dtype)
                    part = attention.value_grad(columns, *self._level, *points, True, pixels)
                    of_maps = _add(of_maps, part)
                del columns
            if grads.input is not None and of_maps is not None:
                _fill(grads.input[samples].permute(0, 2, 3, 1), of_maps)
        if grads.weight is not None and of_weight is not None:
            _fill(grads.weight.permute(0, 2, 3, 1), of_weight)

    def _blocks(self, least_values: int = 0) -> tuple[list[slice], list[slice]]:
        """Runs of samples, and runs of a sample's output lines. Each pair of them is a block."""
        layer = self._layer
        batch, _, height, width = layer.offset.shape
        limit = _CPU_BLOCK_BYTES if layer.input.device.type == "cpu" else _DEVICE_BLOCK_BYTES
        values = max(limit // self._product_dtype.itemsize, least_values)
        lines = max(values // (width * layer.taps * layer.input.shape[1]), 1)
        return _even_runs(batch, max(lines // height, 1)), _even_runs(height, lines)

    def _maps(self, samples: slice) -> Tensor:
        """Attention's `value`."""
        pixels = dense(self._layer.input[samples].permute(0, 2, 3, 1), self._dtype)
        return torch.unflatten(pixels.flatten(1, 2), 2, (self._layer.offset_groups, -1))

    def _by_tap(self, outputs: Tensor, samples: slice, lines: slice) -> Tensor:
        """A block of offsets or masks as a view `[B, h, w, kh, kw, G, 2 or 1]`."""
        sizes = (self._layer.offset_groups, *self._layer.weight.shape[2:], -1)
        return torch.unflatten(outputs[samples, :, lines], 1, sizes).permute(0, 5, 6, 2, 3, 1, 4)

    def _points(self, samples: slice, lines: slice) -> _Points:
        layer, taps = self._layer, self._taps[lines]
        offsets = self._by_tap(layer.offset, samples, lines).flip(-1)
        locations = torch.add(offsets, taps, out=taps.new_empty(offsets.shape))
        shape = (len(offsets), -1, layer.offset_groups, 1, 1)
        locations = locations.view(*shape, 2)
        if layer.mask is None:
            return locations, locations.new_ones(locations.shape[:-1])
        return locations, self._by_tap(layer.mask, samples, lines).contiguous().view(shape)

    def _fill_tap_grads(self, grads: Grads, samples: slice, lines: slice, found: _Points) -> None:
        for target, values in ((grads.offset, found[0].flip(-1)), (grads.mask, found[1])):
            if target is not None:
                _fill(self._by_tap(target, samples, lines), values)

    def _gather(self, maps: Tensor, points: _Points) -> Tensor:
        """`[groups, outputs, taps * Cin / groups]`."""
        layer = self._layer
        columns = attention.attention.without_autograd(maps, *self._level, *points, True)
        columns = columns.view(-1, layer.taps, layer.weight_groups, layer.weight.shape[1])
        return dense(columns.permute(2, 0, 1, 3), self._product_dtype).flatten(2)

    def _by_head(self, columns: Tensor, maps: Tensor) -> Tensor:
        """Undoes the grouping of `_gather`, into the shape of attention's `grad`."""
        by_tap = columns.unflatten(2, (self._layer.taps, -1)).permute(1, 2, 0, 3)
        return dense(by_tap, self._dtype).view(len(maps), -1, *maps.shape[2:])


def _fill(target: Tensor, values: Tensor) -> None:
    target.copy_(values.view(target.shape))


def _add(total: Tensor | None, part: Tensor) -> Tensor:
    return part if total is None else total.to(sum_dtype(total.dtype)).add_(part)


def _even_runs(count: int, most: int) -> list[slice]:
    runs = ceil_div(count, most)
    return [slice(count * run // runs, count * (run + 1) // runs) for run in range(runs)]
