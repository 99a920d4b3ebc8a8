"""The NPU gathers the neighbours of a block of outputs, and torch multiplies them.

Huawei's compiler multiplies only one row of a gather that feeds `tl.dot`. torch's products follow
`torch.npu.matmul.allow_hf32`, which is off unless the user sets it. They all have `out=` or work in
place here, and autocast leaves such calls alone.
"""

import math

import torch
from torch import Tensor

from .._runtime.accelerator.formats import in_plain_memory
from .._runtime.accelerator.rows import gather_rows, gatherable
from .._runtime.accelerator.tiling import ceil_div
from .function import SparseConv, WeightGrad
from .tiling import block_convolution, block_weight_gradient


def convolve(call: SparseConv) -> Tensor:
    result = call.allocate()
    (outputs, out_channels), width = result.shape, math.prod(call.weight.shape[1:])
    if result.numel() == 0:
        return result
    # A product sums in float32 but is rounded to its operands' dtype, too early for a bias.
    dtype = result.dtype if call.bias is None else torch.float32
    bias = None if call.bias is None else call.bias.to(dtype)
    weight = call.weight.to(dtype).contiguous().view(out_channels, width).T
    features = _ready_for_gathers(call.features)
    # Any negative entry stands for no neighbour.
    entries = call.table[:-1].clamp(min=-1).T.contiguous()
    rows = block_convolution(outputs, max(width, out_channels), dtype).rows
    for of_block, target in zip(entries.split(rows), result.split(rows), strict=True):
        gathered = gather_rows(features, of_block.view(-1), fill=math.nan, dropped=0, dtype=dtype)
        gathered = gathered.view(len(target), width)
        if bias is None:
            torch.mm(gathered, weight, out=target)
        elif dtype == target.dtype:
            torch.addmm(bias, gathered, weight, out=target)
        else:
            target.copy_(torch.addmm(bias, gathered, weight, out=bias.new_empty(target.shape)))
        del gathered  # so that the next block reuses its memory
    return result


def partial_weight_gradients(call: WeightGrad) -> Tensor:
    """float32 `[sums, Cout, K, Cin]`, which add up to the gradient.

    A batch of short products gives every core work, where one long product has few results.
    """
    (outputs, out_channels), in_channels = call.grad.shape, call.features.shape[1]
    taps = call.table.shape[0] - 1
    blocks = block_weight_gradient(outputs, taps * in_channels, out_channels)
    sums = call.grad.new_zeros(blocks.parts, out_channels, taps * in_channels, dtype=torch.float32)
    features = _ready_for_gathers(call.features)
    entries = _in_whole_parts(call.table[:-1].T, blocks.part_rows, -1)
    for first in range(0, outputs, blocks.rows):
        block = slice(first, first + blocks.rows)
        grads = _in_whole_parts(call.grad[block].float(), blocks.part_rows, 0)
        parts = ceil_div(len(grads), blocks.part_rows)
        gathered = gather_rows(features, entries[block].view(-1), fill=0, dtype=torch.float32)
        sums[:parts].baddbmm_(
            grads.view(parts, blocks.part_rows, -1).mT, gathered.view(parts, blocks.part_rows, -1)
        )
        del gathered
    plain: Tensor = in_plain_memory((sums,))[0]
    return plain.view(blocks.parts, out_channels, taps, in_channels)


def _ready_for_gathers(features: Tensor) -> Tensor:
    """Copied once if need be, and not for each block. `gatherable` adds a row if there is none."""
    return gatherable(features)[: len(features)]


def _in_whole_parts(rows: Tensor, part_rows: int, filler: int) -> Tensor:
    """Contiguous `rows`, and enough more of `filler` to end on a part's border."""
    if missing := -len(rows) % part_rows:
        rows = torch.nn.functional.pad(rows, (0, 0, 0, missing), value=filler)
    return rows.contiguous()
