"""The points-in-boxes ops."""

import torch
from torch import Tensor

from .._runtime import checks
from .._runtime.operator import Operator
from ..boxes import origin_level
from . import accelerator, cpu


def _check(points: Tensor, boxes: Tensor, z_origin: str) -> None:
    checks.shapes(("points", points, ("B", "M", 3)), ("boxes", boxes, ("B", "T", 7)))
    checks.floats("points", points)
    checks.floats("boxes", boxes)
    checks.countable("the number of points", points.shape[0] * points.shape[1])
    checks.countable("the number of boxes", boxes.shape[1])
    origin_level(z_origin)


def _fake_first_box(points: Tensor, boxes: Tensor, z_origin: str) -> Tensor:
    return points.new_empty(points.shape[:2], dtype=torch.int32)


def _fake_all_boxes(points: Tensor, boxes: Tensor, z_origin: str) -> Tensor:
    return points.new_empty((*points.shape[:2], boxes.shape[1]), dtype=torch.int32)


first_box: Operator[Tensor] = Operator(
    "points_in_boxes_part(Tensor points, Tensor boxes, str z_origin) -> Tensor",
    check=_check,
    fake=_fake_first_box,
    cpu=cpu.first_box,
    accelerator=accelerator.first_box,
    integer_results=True,
)

all_boxes: Operator[Tensor] = Operator(
    "points_in_boxes_all(Tensor points, Tensor boxes, str z_origin) -> Tensor",
    check=_check,
    fake=_fake_all_boxes,
    cpu=cpu.all_boxes,
    accelerator=accelerator.all_boxes,
    integer_results=True,
)
