"""`pillar_scatter` in plain PyTorch."""

from collections.abc import Sequence

from torch import Tensor


def pillar_scatter(
    features: Tensor,
    coors: Tensor,
    batch_size: int,
    output_shape: Sequence[int],
    layout: str = "XYZ",
) -> Tensor:
    ny, nx = output_shape
    b, y, x = (
        coors[:, column].long() for column in (0, 1 + layout.index("Y"), 1 + layout.index("X"))
    )
    kept = (b >= 0) & (b < batch_size) & (y >= 0) & (y < ny) & (x >= 0) & (x < nx)
    empty = features.new_zeros(batch_size, ny, nx, features.shape[1])
    filled = empty.index_put((b[kept], y[kept], x[kept]), features[kept], accumulate=True)
    return filled.permute(0, 3, 1, 2)
