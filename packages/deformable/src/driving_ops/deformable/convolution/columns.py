"""The convolution on every device: attention's kernels gather columns, and torch multiplies them.

Each tap of each output is a query with one point, and each group of offsets is a head. Columns are
made for a block of outputs at a time, and again in the backward pass, so they are never all held.
torch's products have `out=` or work in place, and autocast leaves such calls alone.
"""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from .._runtime.accelerator.formats import in_plain_memory
from .._runtime.conv_precision import convolutions_allow_tf32, products_allow_tf32
from .._runtime.dtypes import sum_dtype
from ..attention import function as attention
from .layer import Layer

# A CPU multiplies columns faster while they are in its cache. A device needs few, large launches.
_CPU_BLOCK_BYTES = 8 << 20
_DEVICE_BLOCK_BYTES = 256 << 20


class _Block(NamedTuple):
    samples: slice
    lines: slice  # of the outputs

    def of(self, outputs: Tensor) -> Tensor:
        """This part of a `[B, channels, h, w]` tensor."""
        return outputs[self.samples, :, self.lines]


class Columns:
    def __init__(self, layer: Layer) -> None:
        self._layer = layer
        device, dtype = layer.input.device, layer.input.dtype
        # Few processors multiply half floats as fast as float32.
        self._dtype = sum_dtype(dtype) if device.type == "cpu" else dtype
        is_tf32_forced = device.type == "cuda" and products_allow_tf32() > convolutions_allow_tf32()
        self._product_dtype = (
            torch.float64 if dtype == torch.float32 and is_tf32_forced else self._dtype
        )
        # Built on the device, since a copy from the host would wait for it.
        sizes = torch.zeros(3, dtype=torch.int32, device=device)
        sizes[0].fill_(layer.input.shape[2])
        sizes[1].fill_(layer.input.shape[3])
        self._level = sizes[None, :2], sizes[2:]
        # [groups, Cout / groups, taps * Cin / groups]
        by_tap = _dense(layer.weight.permute(0, 2, 3, 1), self._product_dtype)
        self._weight = by_tap.flatten(1).unflatten(0, (layer.weight_groups, -1))
        # [h, w, kh, kw, 1, 2] of (x, y)
        ys, xs = layer.undeformed_taps(0)[:, None, :, None], layer.undeformed_taps(1)[:, None]
        self._taps = torch.stack(torch.broadcast_tensors(xs, ys), -1)[..., None, :]

    def convolve(self, bias: Tensor | None, result: Tensor) -> None:
        groups = self._layer.weight_groups
        if bias is not None:
            bias = bias.to(self._product_dtype).reshape(groups, -1, 1)
        for samples in self._sample_runs():
            maps = self._maps(samples)
            for block in self._blocks(samples):
                columns = self._gather(maps, self._points(block))
                products = columns.new_empty(*self._weight.shape[:2], columns.shape[1])
                if bias is None:
                    torch.bmm(self._weight, columns.mT, out=products)
                else:
                    torch.baddbmm(bias, self._weight, columns.mT, out=products)
                target = block.of(result).transpose(0, 1)
                target.copy_(products.view(target.shape))
                del columns  # so that the next block reuses its memory

    def weight_grad(self, grad: Tensor, result: Tensor) -> None:
        sums = torch.zeros_like(self._weight, dtype=sum_dtype(self._product_dtype))
        products = torch.empty_like(self._weight)
        for samples in self._sample_runs():
            maps = self._maps(samples)
            for block in self._blocks(samples):
                columns = self._gather(maps, self._points(block))
                sums += torch.bmm(self._in_groups(block.of(grad)), columns, out=products)
                del columns
        by_tap = result.permute(0, 2, 3, 1)
        by_tap.copy_(sums.view(by_tap.shape))

    def sampling_grads(
        self,
        grad: Tensor,
        of_input: Tensor | None,
        of_offset: Tensor | None,
        of_mask: Tensor | None,
    ) -> None:
        """Fills those given. A block has whole samples, as any output may read any pixel."""
        layer = self._layer
        for samples in self._sample_runs():
            block = _Block(samples, slice(None))
            points, of_columns = self._points(block), self._columns_grad(block.of(grad))
            if of_input is not None:
                pixels = layer.input.shape[2] * layer.input.shape[3]
                target = of_input[samples].permute(0, 2, 3, 1)
                of_maps = attention.value_grad(of_columns, *self._level, *points, True, pixels)
                target.copy_(of_maps.view(target.shape))
            if of_offset is not None:
                of_locations, of_weights = attention.point_grads(
                    of_columns, self._maps(samples), *self._level, *points, True
                )
                target = self._by_tap(of_offset[samples], 2)
                target.copy_(of_locations.view(target.shape).flip(-1))
                if of_mask is not None:
                    target = self._by_tap(of_mask[samples], 1)
                    target.copy_(of_weights.view(target.shape))
            del of_columns

    def _lines_in_block(self) -> int:
        layer = self._layer
        limit = _CPU_BLOCK_BYTES if layer.input.device.type == "cpu" else _DEVICE_BLOCK_BYTES
        line = layer.offset.shape[3] * layer.taps * layer.input.shape[1]
        return max(limit // (line * self._product_dtype.itemsize), 1)

    def _sample_runs(self) -> Iterator[slice]:
        batch, _, lines, _ = self._layer.offset.shape
        return _even_slices(batch, max(self._lines_in_block() // lines, 1))

    def _blocks(self, samples: slice) -> Iterator[_Block]:
        for lines in _even_slices(self._layer.offset.shape[2], self._lines_in_block()):
            yield _Block(samples, lines)

    def _maps(self, samples: slice) -> Tensor:
        """Attention's `value`."""
        pixels = _dense(self._layer.input[samples].permute(0, 2, 3, 1), self._dtype)
        return pixels.flatten(1, 2).unflatten(2, (self._layer.offset_groups, -1))

    def _by_tap(self, outputs: Tensor, each: int) -> Tensor:
        """A view `[B, h, w, kh, kw, G, each]` of offsets or masks."""
        sizes = (self._layer.offset_groups, *self._layer.weight.shape[2:], each)
        return outputs.unflatten(1, sizes).permute(0, 5, 6, 2, 3, 1, 4)

    def _points(self, block: _Block) -> tuple[Tensor, Tensor]:
        """Attention's locations and weights."""
        layer, taps = self._layer, self._taps[block.lines]
        offsets = self._by_tap(block.of(layer.offset), 2).flip(-1)
        locations = torch.add(offsets, taps, out=taps.new_empty(offsets.shape))
        shape = (offsets.shape[0], -1, layer.offset_groups, 1, 1)
        locations = locations.view(*shape, 2)
        if layer.mask is None:
            return locations, locations.new_ones(locations.shape[:-1])
        return locations, self._by_tap(block.of(layer.mask), 1).reshape(shape).contiguous()

    def _gather(self, maps: Tensor, points: tuple[Tensor, Tensor]) -> Tensor:
        """`[groups, outputs, taps * Cin / groups]`."""
        layer = self._layer
        columns = attention.attention.without_autograd(maps, *self._level, *points, True)
        columns = columns.view(-1, layer.taps, layer.weight_groups, layer.weight.shape[1])
        return _dense(columns.permute(2, 0, 1, 3), self._product_dtype).flatten(2)

    def _in_groups(self, grad: Tensor) -> Tensor:
        """`[groups, Cout / groups, outputs]`."""
        return _dense(grad.transpose(0, 1), self._product_dtype).view(*self._weight.shape[:2], -1)

    def _columns_grad(self, grad: Tensor) -> Tensor:
        """In the shape of attention's `grad`."""
        layer, rows = self._layer, self._in_groups(grad).mT
        products = rows.new_empty(*rows.shape[:2], self._weight.shape[2])
        torch.bmm(rows, self._weight, out=products)
        by_tap = in_plain_memory((products,))[0].unflatten(2, (layer.taps, -1)).permute(1, 2, 0, 3)
        depth = layer.input.shape[1] // layer.offset_groups
        return _dense(by_tap, self._dtype).view(grad.shape[0], -1, layer.offset_groups, depth)


def _dense(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    """Contiguous and in `dtype`, by one copy at most."""
    return tensor.to(dtype, memory_format=torch.contiguous_format).contiguous()


def _even_slices(count: int, most: int) -> Iterator[slice]:
    parts = -(-count // most)
    return (slice(count * part // parts, count * (part + 1) // parts) for part in range(parts))
