"""`pillar_scatter` in torch calls that export as standard ONNX operators."""

import torch
from torch import Tensor

from ..arguments import x_column


def pillar_scatter(
    features: Tensor, coors: Tensor, batch_size: int, output_shape: list[int], layout: str
) -> Tensor:
    ny, nx = output_shape
    b, y, x = (coors[:, column].long() for column in (0, 2, x_column(layout)))
    inside = (b >= 0) & (b < batch_size) & (y >= 0) & (y < ny) & (x >= 0) & (x < nx)
    # Dropped rows go to a spare last pillar.
    pillars, channels = batch_size * ny * nx, features.shape[1]
    pillar = torch.where(inside, (b * ny + y) * nx + x, pillars)
    rows = features.to(torch.promote_types(features.dtype, torch.float32))
    # This becomes ScatterElements; ONNX Runtime's ScatterND can lose repeated indices.
    sums = rows.new_zeros(pillars + 1, channels).scatter_add(
        0, pillar[:, None].expand_as(rows), rows
    )
    return sums[:-1].reshape(batch_size, ny, nx, channels).permute(0, 3, 1, 2).to(features.dtype)
