"""`bev_pool` in torch calls that export as standard ONNX operators."""

from torch import Tensor

from .._runtime.onnx_forms import scatter_rows


def bev_pool(feat: Tensor, geom_feat: Tensor, B: int, D: int, H: int, W: int) -> Tensor:
    h, w, d, b = (geom_feat[:, column].long() for column in range(4))
    kept = (h >= 0) & (h < H) & (w >= 0) & (w < W) & (d >= 0) & (d < D) & (b >= 0) & (b < B)
    return scatter_rows(feat, ((b * D + d) * H + h) * W + w, kept, (B, D, H, W)).to(feat.dtype)
