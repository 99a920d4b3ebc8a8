"""The definition of `frustum_points`, in plain PyTorch and float64."""

from collections.abc import Sequence

import torch
from torch import Tensor


def frustum_points(
    intrinsics: Tensor,
    camera_to_ego: Tensor,
    depths: Tensor,
    image_size: Sequence[int],
    feature_size: Sequence[int],
    post_rots: Tensor | None = None,
    post_trans: Tensor | None = None,
) -> Tensor:
    rows, columns = (
        torch.linspace(0, size - 1, count, dtype=torch.float64)
        for size, count in zip(image_size, feature_size, strict=True)
    )
    depth, v, u = torch.meshgrid(depths.double(), rows, columns, indexing="ij")
    pixels = torch.stack([u, v, depth], -1).expand(*intrinsics.shape[:2], -1, -1, -1, -1)
    if post_trans is not None:
        pixels = pixels - post_trans.double()[:, :, None, None, None]
    if post_rots is not None:
        pixels = _apply(post_rots.double().inverse(), pixels)
    u, v, depth = pixels.unbind(-1)
    in_camera = _apply(
        intrinsics.double().inverse(), torch.stack([u * depth, v * depth, depth], -1)
    )
    pose = camera_to_ego.double()
    return _apply(pose[..., :3, :3], in_camera) + pose[:, :, None, None, None, :3, 3]


def _apply(matrices: Tensor, points: Tensor) -> Tensor:
    return torch.einsum("bnij,bndhwj->bndhwi", matrices, points)
