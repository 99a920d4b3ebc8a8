"""The package's public calls, for the conformance suite."""

import torch
from clouds import SMALL, cloud

from driving_ops import voxelize
from driving_ops.voxelize.compat import mmcv, mx_driving
from driving_ops.voxelize.dynamic_scatter import reference as scatter
from driving_ops.voxelize.dynamic_voxelize import reference as cells
from driving_ops.voxelize.hard_voxelize import reference as hard
from driving_ops.voxelize.pillar_scatter import reference as pillar
from driving_ops.voxelize.unique_voxel import reference as unique
from driving_ops_testing.sample import Sample

# Enough cells for a large cloud's voxels to be shared among threads, and crowded at one corner.
_FINE = SMALL[0], [-1.0, 0.0, -2.0, 31.0, 40.0, 18.0]


def _bound(name, reference, make, *settings, derivatives, fixed_shape=True, onnx=False, **options):
    def bind(function):
        return lambda *inputs: function(*inputs, *settings, **options)

    ours, theirs = bind(getattr(voxelize, name)), bind(getattr(reference, name))
    return Sample(
        name, ours, theirs, make, derivatives=derivatives, fixed_shape=fixed_shape, onnx=onnx
    )


def _points(size):
    crowded = cloud(20 + 7 * size)
    return torch.cat([crowded, cloud(70 * size, grid=_FINE)]) if size > 3 else crowded


def _geometry(size):
    return (_points(size),)


def _cloud(size):
    return (_points(size).requires_grad_(),)


def _clouds(size):
    return ([_points(size).requires_grad_(), cloud(9 + size).requires_grad_()],)


def _keys(size):
    return (torch.randint(-3, 32 + size, (40 * size,)),)


def _pillars(size):
    count = 10 + 20 * size
    columns = [torch.randint(-1, limit + 1, (count,)) for limit in (2, 1, 3, 5)]
    return torch.randn(count, 6, requires_grad=True), torch.stack(columns, 1).int()


def _points_in_cells(size):
    count = 10 + 9 * size if size <= 3 else 40 * size
    coors = torch.randint(-1, 4 + size // 30, (count, 4)).div(3, rounding_mode="floor").int()
    return torch.randn(count, 5, requires_grad=True), coors


SAMPLES = [
    _bound("dynamic_voxelize", cells, _geometry, *_FINE, "ZYX", derivatives=0),
    _bound("point_to_voxel", cells, _geometry, *_FINE, derivatives=0),
    _bound("voxel_to_point", cells, _keys, *SMALL, derivatives=0),
    _bound("unique_voxel", unique, _keys, derivatives=0, fixed_shape=False),
    _bound("hard_voxelize", hard, _cloud, *_FINE, 2, 20000, derivatives=1, fixed_shape=False),
    _bound(
        "voxelize_batch",
        hard,
        _clouds,
        *_FINE,
        2,
        20000,
        derivatives=1,
        fixed_shape=False,
        reduce="mean",
    ),
    _bound("pillar_scatter", pillar, _pillars, 2, (3, 5), "ZYX", derivatives=1, onnx=True),
    _bound(
        "dynamic_scatter", scatter, _points_in_cells, "max", True, derivatives=1, fixed_shape=False
    ),
    Sample(
        "mmcv.DynamicScatter",
        mmcv.DynamicScatter(*SMALL, True),
        lambda points, coors: scatter.dynamic_scatter(points, coors, "mean"),
        _points_in_cells,
        derivatives=1,
        fixed_shape=False,
    ),
    Sample(
        "mmcv.Voxelization",
        mmcv.Voxelization(*SMALL, 3, 12),
        lambda points: hard.hard_voxelize(points, *SMALL, 3, 12, "ZYX")[1:],
        _cloud,
        derivatives=1,
        fixed_shape=False,
    ),
    Sample(
        "mx_driving.Voxelization",
        mx_driving.Voxelization(*SMALL, -1),
        lambda points: cells.dynamic_voxelize(points, *SMALL, "ZYX"),
        _geometry,
        derivatives=0,
    ),
]
WITHOUT_SAMPLE = {"grid_size": "takes no tensor"}
