"""The suppression op."""

from dataclasses import dataclass

import torch
from torch import Tensor

from .._runtime import checks, native
from .._runtime.dtypes import sum_dtype
from .._runtime.operator import Call, Operator, unknown_length
from ..boxes import box_rows, check_boxes


@dataclass
class Suppress(Call[Tensor]):
    schema = (
        "bev_nms(Tensor boxes, Tensor scores, float iou_threshold, Tensor? groups, bool rotated, "
        "SymInt? max_kept) -> Tensor"
    )
    boxes: Tensor
    scores: Tensor
    iou_threshold: float
    groups: Tensor | None
    rotated: bool
    max_kept: int | None

    def check(self) -> None:
        specs = [("boxes", self.boxes, ("N", "k")), ("scores", self.scores, ("N",))]
        if self.groups is not None:
            specs.append(("groups", self.groups, ("N",)))
            checks.index_dtype("groups", self.groups)
        checks.shapes(*specs)
        check_boxes("boxes", self.boxes)
        checks.feature_dtype("scores", self.scores)
        if not self.iou_threshold >= 0:
            raise ValueError(f"iou_threshold must be at least 0, got {self.iou_threshold}")
        if self.max_kept is not None:
            checks.at_least("max_kept", self.max_kept, 0)

    def most_kept(self) -> int:
        count = self.boxes.shape[0]
        return count if self.max_kept is None else min(count, self.max_kept)

    def allocate(self) -> Tensor:
        return self.allocate_for(unknown_length())

    def allocate_for(self, count: int) -> Tensor:
        return self.boxes.new_empty(count, dtype=torch.int64)

    def cpu(self, visits: Tensor | None = None) -> Tensor:
        """`visits`, one int64, receives how many leaves of the tree were searched."""
        kept, boxes = self.allocate_for(self.most_kept()), self.boxes
        count = native.call(
            "bev_nms",
            box_rows(boxes, sum_dtype(boxes.dtype)),
            self.scores.to(sum_dtype(self.scores.dtype)).contiguous(),
            None if self.groups is None else self.groups.long().contiguous(),
            self.iou_threshold,
            self.rotated,
            kept,
            visits,
        )
        return kept[:count].clone()


bev_nms = Operator(Suppress, differentiable=False)
