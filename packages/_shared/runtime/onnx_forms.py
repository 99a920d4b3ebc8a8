"""Pieces of ops in torch calls that export as standard ONNX operators."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .torch_internals import is_jit_tracing


def widened(values: Tensor) -> Tensor:
    """`values` in the dtype that sums accumulate in."""
    return values if values.dtype == torch.float64 else values.float()


class _NeedsAddingScatter(torch.autograd.Function):
    """The identity. It stops the TorchScript exporter where its scatter would overwrite."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor) -> Tensor:
        return rows.clone()

    @staticmethod
    def symbolic(graph: Any, rows: Any) -> Any:
        if graph.opset < 16:
            raise ValueError(
                "opset_version must be at least 16 to export driving_ops' pooling and scattering "
                f"ops, since earlier ONNX scatters cannot add, got opset {graph.opset}"
            )
        return rows


def add_rows(sums: Tensor, index: Tensor, rows: Tensor) -> Tensor:
    """`sums.scatter_add(0, index, rows)`, exported only by opsets in which it adds."""
    if is_jit_tracing():
        rows = _NeedsAddingScatter.apply(rows)  # type: ignore[no-untyped-call]
    # This becomes ScatterElements; ONNX Runtime's ScatterND can lose repeated indices.
    return sums.scatter_add(0, index, rows)


def scatter_rows(rows: Tensor, cells: Tensor, kept: Tensor, grid: Sequence[int]) -> Tensor:
    """Sums the `kept` rows `[N, C]` into their flat int64 `cells` of `grid`, which is `(B, ...)`.

    The result is `[B, C, ...]`, widened.
    """
    count = 1
    for size in grid:
        count = count * size
    rows, channels = widened(rows), rows.shape[1]
    # Dropped rows go to a spare last cell.
    index = torch.where(kept, cells, count)[:, None].expand_as(rows)
    sums = add_rows(rows.new_zeros(count + 1, channels), index, rows)
    return sums[:-1].reshape(*grid, channels).permute(0, len(grid), *range(1, len(grid)))
