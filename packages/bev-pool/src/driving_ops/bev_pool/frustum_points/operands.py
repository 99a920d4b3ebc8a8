"""What every implementation of `frustum_points` starts with."""

import torch
from torch import Tensor


def empty_points(intrinsics: Tensor, depths: Tensor, feature_size: list[int]) -> Tensor:
    shape = (*intrinsics.shape[:2], depths.shape[0], *feature_size, 3)
    return intrinsics.new_empty(*shape, dtype=torch.float32)


def dense_float32(*tensors: Tensor | None) -> list[Tensor | None]:
    return [None if tensor is None else tensor.float().contiguous() for tensor in tensors]
