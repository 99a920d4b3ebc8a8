"""The box convention that the ops of this package share."""

import math

import torch
from torch import Tensor

from ._runtime import checks

# Within these, no area or volume leaves the range of float32. csrc/boxes.h has the same two.
SHORTEST_SIDE, LONGEST_SIDE = 1e-12, 1e12


def check_boxes(name: str, boxes: Tensor, *, uses_height: bool = False) -> None:
    checks.feature_dtype(name, boxes)
    columns = boxes.shape[-1] if boxes.ndim else 0
    if checks.known_true(columns != 7) and (uses_height or checks.known_true(columns != 5)):
        allowed = "7" if uses_height else "5 or 7"
        raise ValueError(f"{name} must have {allowed} numbers a box, got shape {list(boxes.shape)}")
    checks.fits_int32(f"the number of {name}", math.prod(boxes.shape[:-1]))


def box_rows(boxes: Tensor, dtype: torch.dtype) -> Tensor:
    """`[..., k]` as the contiguous `[N, k]` that the C++ kernels read."""
    if boxes.dtype != dtype:
        boxes = boxes.to(dtype)
    return (boxes if boxes.ndim == 2 else boxes.reshape(-1, boxes.shape[-1])).contiguous()
