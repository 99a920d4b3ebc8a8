"""`pillar_scatter` in torch calls that export as standard ONNX operators."""

from torch import Tensor

from .._runtime.onnx_forms import scatter_rows
from ..arguments import x_column


def pillar_scatter(
    features: Tensor, coors: Tensor, batch_size: int, output_shape: list[int], layout: str
) -> Tensor:
    ny, nx = output_shape
    b, y, x = (coors[:, column].long() for column in (0, 2, x_column(layout)))
    inside = (b >= 0) & (b < batch_size) & (y >= 0) & (y < ny) & (x >= 0) & (x < nx)
    pillars = (b * ny + y) * nx + x
    return scatter_rows(features, pillars, inside, (batch_size, ny, nx)).to(features.dtype)
