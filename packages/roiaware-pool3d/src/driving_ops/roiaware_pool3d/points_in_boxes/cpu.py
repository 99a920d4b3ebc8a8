"""The points-in-boxes tests on the CPU."""

import torch
from torch import Tensor

from .._runtime import native
from ..boxes import origin_level


def first_box(points: Tensor, boxes: Tensor, z_origin: str) -> Tensor:
    return _mark("points_in_boxes_part", points, boxes, z_origin)


def all_boxes(points: Tensor, boxes: Tensor, z_origin: str) -> Tensor:
    return _mark("points_in_boxes_all", points, boxes, z_origin, boxes.shape[1])


def _mark(kernel: str, points: Tensor, boxes: Tensor, z_origin: str, *per_point: int) -> Tensor:
    out = points.new_empty(*points.shape[:2], *per_point, dtype=torch.int32)
    points, boxes = points.float().contiguous(), boxes.float().contiguous()
    native.call(kernel, points, boxes, origin_level(z_origin), out)
    return out
