"""The points-in-boxes tests in plain PyTorch."""

import torch
from torch import Tensor

from ..box_reference import place


def points_in_boxes_all(points: Tensor, boxes: Tensor, z_origin: str = "bottom") -> Tensor:
    result = torch.empty(*points.shape[:2], boxes.shape[1], dtype=torch.int32)
    for batch in range(len(points)):
        result[batch] = place(boxes[batch], points[batch], z_origin)[0].T
    return result


def points_in_boxes_part(points: Tensor, boxes: Tensor, z_origin: str = "bottom") -> Tensor:
    inside = points_in_boxes_all(points, boxes, z_origin).bool()
    result = torch.full(points.shape[:2], -1, dtype=torch.int32)
    for box in range(boxes.shape[1]):
        result[inside[..., box] & (result < 0)] = box
    return result
