"""`splat` in torch calls that export as standard ONNX operators."""

from typing import Any

from torch import Tensor

from .._runtime.onnx_forms import scatter_rows, widened


def splat(depth: Tensor, feat: Tensor, point_cells: Tensor, *plan: Any) -> Tensor:
    rows = (widened(depth).unsqueeze(-1) * widened(feat).unsqueeze(2)).flatten(0, 4)
    cells = point_cells.flatten().long()
    return scatter_rows(rows, cells, cells >= 0, (depth.shape[0], *plan[-1])).to(feat.dtype)
