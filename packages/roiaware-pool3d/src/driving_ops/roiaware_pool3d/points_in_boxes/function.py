"""The points-in-boxes ops."""

from dataclasses import dataclass

import torch
from torch import Tensor

from .._runtime import checks, native
from .._runtime.operator import Call, Operator
from .._runtime.z_origin import origin_level
from ..recentring import recentred_scene


@dataclass
class PointsInBoxes(Call[Tensor]):
    points: Tensor
    boxes: Tensor
    z_origin: str

    def check(self) -> None:
        points, boxes = self.points, self.boxes
        checks.shapes(("points", points, ("B", "M", 3)), ("boxes", boxes, ("B", "T", 7)))
        checks.float_dtype("points", points)
        checks.float_dtype("boxes", boxes)
        checks.fits_int32("the number of points", points.shape[0] * points.shape[1])
        checks.fits_int32("the number of boxes", boxes.shape[1])
        origin_level(self.z_origin)

    def _run(self, kernel: str) -> Tensor:
        result = self.allocate()
        points, boxes = recentred_scene(self.points, self.boxes)
        points, boxes = points.float().contiguous(), boxes.float().contiguous()
        native.call(kernel, points, boxes, origin_level(self.z_origin), result)
        return result


class FirstBox(PointsInBoxes):
    schema = "points_in_boxes_part(Tensor points, Tensor boxes, str z_origin) -> Tensor"

    def allocate(self) -> Tensor:
        return self.points.new_empty(*self.points.shape[:2], dtype=torch.int32)

    def cpu(self) -> Tensor:
        return self._run("points_in_boxes_part")


class AllBoxes(PointsInBoxes):
    schema = "points_in_boxes_all(Tensor points, Tensor boxes, str z_origin) -> Tensor"

    def allocate(self) -> Tensor:
        return self.points.new_empty(*self.points.shape[:2], self.boxes.shape[1], dtype=torch.int32)

    def cpu(self) -> Tensor:
        return self._run("points_in_boxes_all")


first_box = Operator(FirstBox, differentiable=False)
all_boxes = Operator(AllBoxes, differentiable=False)
