"""What a release stores beside the conformance samples."""

import torch

from driving_ops.voxelize.compat import mmcv, mx_driving

# Cells of height 3 leave the top quarter of this range uncovered, which the libraries accept.
SHORT_GRID = [1.0, 1.0, 3.0], [0.0, 0.0, -3.0, 4.0, 4.0, 1.0]
POINTS = torch.rand(40, 4) * 4 - torch.tensor([0, 0, 3, 0])

CALLS = [
    (mmcv.Voxelization(*SHORT_GRID, 2, (5, 20)).eval(), (POINTS,)),
    (mmcv.Voxelization(*SHORT_GRID, -1), (POINTS,)),
    (mx_driving.Voxelization(*SHORT_GRID, 2, 20, layout="ZYX"), (POINTS,)),
]
FUNCTIONS = [f"{library.__name__}:voxelization" for library in (mmcv, mx_driving)]
