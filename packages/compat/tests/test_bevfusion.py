"""The unedited `ops` package of mmdet3d's BEVFusion project."""

import definitions as theirs
import inputs
import pytest
import torch
from inputs import BOUNDS, SIZE, given


def test_bev_pool(agree, some, bevfusion):
    rows = inputs.features(some(90), 4), inputs.bev_cells(some(90), 2, 3, 4, 5).long()
    agree(bevfusion.bev_pool, theirs.bev_sums, *rows, 2, 3, 4, 5)


@pytest.mark.full_size
def test_pooling_of_six_cameras_on_the_stock_grid(agree, bevfusion, scan):
    points = scan.frustum(32, 88).reshape(-1, 3)
    cells = ((points - torch.tensor([-54, -54, -10])) / torch.tensor([0.3, 0.3, 20])).long()
    cells = cells[((cells >= 0) & (cells < torch.tensor([360, 360, 1]))).all(1)]
    coords = torch.nn.functional.pad(cells, (0, 1))
    features = torch.randint(-3, 4, (len(cells), 4)).float().requires_grad_()  # sums are exact
    sizes = 1, *torch.tensor([1, 360, 360])  # its view transform passes 0-d tensors
    agree(bevfusion.bev_pool, theirs.bev_sums, features, coords, *sizes)


def test_voxels_are_x_y_z(agree, some, bevfusion):
    points = inputs.cloud(some(900), columns=5)
    hard = given(theirs.voxels, SIZE, BOUNDS, 3, 50, "xyz")
    agree(bevfusion.Voxelization(SIZE, BOUNDS, 3, 50), hard, points)
    dynamic = given(theirs.cells, SIZE, BOUNDS, "xyz")
    agree(bevfusion.Voxelization(SIZE, BOUNDS, -1, -1), dynamic, points)


def test_dynamic_scatter(agree, some, bevfusion):
    def mean(features, coors):
        return theirs.scatter(features, coors, "mean")[:2]

    rows = inputs.features(some(90), 4), inputs.indices(4, some(90), 3) - 1
    agree(given(bevfusion.dynamic_scatter, "mean"), mean, *rows)
    agree(bevfusion.DynamicScatter(SIZE, BOUNDS, True), mean, *rows)
