import copy
import pickle

import numpy as np
import pytest
import torch
from clouds import SMALL, cloud

from driving_ops.voxelize.compat import mmcv, mx_driving
from driving_ops.voxelize.dynamic_scatter.reference import dynamic_scatter
from driving_ops.voxelize.dynamic_voxelize.reference import dynamic_voxelize
from driving_ops.voxelize.hard_voxelize.reference import hard_voxelize
from driving_ops_testing.compare import assert_close, assert_identical

both_libraries = pytest.mark.parametrize("library", [mmcv, mx_driving])


def test_defaults(backend):
    points = cloud(30)
    result = mmcv.voxelization(backend.put(points), *SMALL)
    assert_identical(result, hard_voxelize(points, *SMALL, 35, 20000, "ZYX")[1:])
    result = mx_driving.voxelization(backend.put(points), *SMALL)
    assert_identical(result, dynamic_voxelize(points, *SMALL, "ZYX"))


@pytest.mark.parametrize("layout", [(), ("ZYX",)])
def test_mx_driving_hard_result_follows_the_layout(backend, layout):
    points = cloud(30)
    expected = hard_voxelize(points, *SMALL, 2, 9, *layout)
    points = backend.put(points)
    assert_identical(mx_driving.voxelization(points, *SMALL, 2, 9, False, *layout), expected)
    assert_identical(mx_driving.Voxelization(*SMALL, 2, 9, False, *layout)(points), expected)


@both_libraries
@pytest.mark.parametrize("caps", [(-1, 9), (2, -1), (np.int64(-1), torch.tensor(-1))])
def test_either_cap_of_minus_one_gives_zyx_cells(backend, library, caps):
    points = cloud(30)
    expected = dynamic_voxelize(points, *SMALL, "ZYX")
    assert_identical(library.voxelization(backend.put(points), *SMALL, *caps), expected)
    assert_identical(library.Voxelization(*SMALL, *caps)(backend.put(points)), expected)


@both_libraries
@pytest.mark.parametrize("form", [tuple, list, np.array, torch.tensor])
def test_training_and_evaluation_caps(backend, library, form):
    layer, points = library.Voxelization(*map(form, SMALL), 2, form([3, 6])), backend.put(cloud(30))
    assert (layer.voxel_size, layer.point_cloud_range, layer.max_voxels) == (*SMALL, (3, 6))
    assert (len(layer(points)[-1]), len(layer.eval()(points)[-1])) == (3, 6)


@both_libraries
def test_a_grid_that_misses_part_of_its_range_is_the_librarys(backend, library):
    grid = [1, 1, 3], [0, 0, -3, 2, 2, 1]
    points = backend.put(torch.tensor([[1.5, 0.5, -0.5], [1.5, 0.5, 0.5]]))
    assert library.Voxelization(*grid, -1)(points).tolist() == [[0, 0, 1], [-1, -1, -1]]
    assert library.voxelization(points, *grid, 5, 9)[-1].tolist() == [1]


def test_mmcv_grid_attributes():
    with torch.device("meta"):  # as when a model is built before its weights are loaded
        layer = mmcv.Voxelization(*SMALL, 2)
    assert (layer.grid_size.tolist(), layer.pcd_shape) == ([5, 3, 2], [1, 3, 5])


@both_libraries
@pytest.mark.parametrize(
    ("grid", "message"),
    [
        (([1, 1], SMALL[1]), "voxel_size must have 3 entries"),
        (([0, 1, 1], SMALL[1]), "voxel_size must be 3 positive"),
        ((SMALL[0], [0] * 6), "coors_range must be 6 finite"),
    ],
)
def test_grid_errors_use_the_libraries_names(library, grid, message):
    with pytest.raises(ValueError, match=message):
        library.voxelization(cloud(3), *grid)


def test_dynamic_scatter_errors_use_the_names_of_mmcv():
    layer, coors = mmcv.DynamicScatter(*SMALL, True), torch.zeros(2, 3).int()
    with pytest.raises(TypeError, match="points must be float32"):
        layer(coors, coors)
    with pytest.raises(ValueError, match="N = 5 as in points"):
        layer(torch.ones(5, 1), coors)


@pytest.mark.parametrize("columns", [3, 4])
@pytest.mark.parametrize(("average", "reduce"), [(True, "mean"), (False, "max")])
def test_dynamic_scatter_module(backend, columns, average, reduce):
    feats, coors = torch.randn(40, 3), torch.randint(-1, 2, (40, columns))
    result = mmcv.DynamicScatter(*SMALL, average)(*backend.put(feats, coors))
    assert_close(result, dynamic_scatter(feats, coors, reduce)[:2], terms=8)


@pytest.mark.parametrize(
    ("layer", "shown"),
    [
        (mmcv.Voxelization(*SMALL, 2, (3, 6)), "max_num_points=2, max_voxels=(3, 6))"),
        (mx_driving.Voxelization(*SMALL, 2, layout="ZYX"), "(20000, 20000), layout='ZYX')"),
        (mmcv.DynamicScatter(*SMALL, True), "average_points=True)"),
    ],
)
def test_modules_print_pickle_and_copy(layer, shown):
    assert f"voxel_size={SMALL[0]}, point_cloud_range={SMALL[1]}" in repr(layer)
    assert repr(layer).endswith(shown)
    assert repr(pickle.loads(pickle.dumps(layer))) == repr(copy.deepcopy(layer)) == repr(layer)
    assert not layer.state_dict()
