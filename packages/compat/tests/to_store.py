"""What a release stores: the layers and calls that a pickled model took from a library."""

from importlib import import_module
from inspect import isfunction

import torch

from driving_ops import compat

compat.install()
mx_driving, mmcv_ops = import_module("mx_driving"), import_module("mmcv.ops")

GRID = [1.0, 1.0, 3.0], [0.0, 0.0, 0.0, 4.0, 4.0, 4.0]
POINTS = torch.rand(40, 3) * 4
BOXES = torch.tensor([[1.0, 1.0, 0.0, 2.0, 3.0, 4.0, 0.5], [2.0, 2.0, 1.0, 3.0, 2.0, 2.0, -1.0]])

CALLS = [
    (mx_driving.Voxelization(*GRID, 2, 20), (POINTS,)),
    (mx_driving.Voxelization(*GRID, -1), (POINTS,)),
    (mx_driving.RoIPointPool3d(6), (POINTS[None], torch.rand(1, 40, 2), BOXES[None])),
    (mx_driving.points_in_box, (BOXES[None], POINTS[None])),
    (mx_driving.boxes_iou_bev, (BOXES, BOXES.flip(0))),
]
FUNCTIONS = [
    f"{library.__name__}:{name}"
    for library in (mx_driving, mmcv_ops)
    for name, value in vars(library).items()
    if isfunction(value) and value.__module__.startswith("driving_ops")
]
