"""Voxelization and scattering as BEVFusion, mmcv, spconv and DrivingSDK ship them."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import torch
from torch import Tensor

from driving_ops.voxelize import dynamic_scatter, dynamic_voxelize, hard_voxelize, unique_voxel
from driving_ops_testing.bench.incumbent import (
    Arguments,
    Incumbent,
    bevfusion_ops,
    mmcv_ops,
    mx_driving,
    require,
)
from driving_ops_testing.bench.timing import Call

Library = Callable[[], Any]


def _hard(library: Library, deterministic: bool, call: Arguments) -> Call:
    grid, caps = (call.voxel_sizes, call.coor_ranges), (call.max_points, call.max_voxels)
    return partial(library().voxelization, call.points, *grid, *caps, deterministic)


def _spconv(call: Arguments) -> Call:
    on_cpu = import_module("spconv.cppconstants").CPU_ONLY_BUILD
    require(call.points.is_cpu or not on_cpu, "CUDA kernels in this build")
    counts = call.points.shape[1], call.max_voxels, call.max_points
    voxelizer = import_module("spconv.pytorch.utils").PointToVoxel(
        call.voxel_sizes, call.coor_ranges, *counts, call.points.device
    )
    return partial(voxelizer, call.points)


def _in_order(call: Arguments, results: Any) -> Any:
    """Libraries differ in the order of a cell's axes, so those are compared sorted."""
    voxels, coors, counts = results[-3:]
    return voxels, coors.sort(1).values, counts


def _census(call: Arguments, results: Any) -> Tensor:
    """For voxelizers that keep any voxels and points: how many are distinct, whole and in place."""
    voxels, coors, counts = (tensor.detach().cpu() for tensor in results[-3:])
    grid = call.voxel_sizes, call.coor_ranges
    cells = dynamic_voxelize(voxels[:, 0], *grid)
    in_place = (cells == coors).all(1) | (cells == coors.flip(1)).all(1)
    everyone = dynamic_voxelize(call.points.detach().cpu(), *grid)
    places = torch.cat([cells, everyone]).unique(dim=0, return_inverse=True)[1]
    crowds = torch.bincount(places[len(cells) :], minlength=len(places))[places[: len(cells)]]
    whole = counts == crowds.clamp(max=call.max_points)
    return torch.tensor([len(coors.unique(dim=0)), whole.sum(), in_place.sum()]).float()


def _dynamic(library: Library, call: Arguments) -> Call:
    return partial(library().voxelization, call.points, call.voxel_sizes, call.coor_ranges, -1, -1)


def _kept_cells(call: Arguments, coors: Tensor) -> Tensor:
    """On CUDA only some columns of a dropped point are -1."""
    return torch.where((coors >= 0).all(1, keepdim=True), coors.sort(1).values, -1)


def _scatter(library: Library, call: Arguments) -> Call:
    return partial(library().dynamic_scatter, call.feats, call.coors.int(), call.reduce_type)


def _mx_unique(call: Arguments) -> Call:
    return partial(mx_driving().unique_voxel, call.voxels.int())


def _kept_keys(call: Arguments, results: Any) -> Tensor:
    keys: Tensor = results[1]
    return keys[keys >= 0]


INCUMBENTS = [
    *(
        incumbent
        for name, library in (("BEVFusion", bevfusion_ops), ("mmcv", mmcv_ops))
        for incumbent in (
            Incumbent(name, ["cuda"], hard_voxelize, partial(_hard, library, True), _in_order),
            Incumbent(
                f"{name} unordered",
                ["cuda"],
                hard_voxelize,
                partial(_hard, library, False),
                _census,
            ),
            Incumbent(name, ["cuda"], dynamic_voxelize, partial(_dynamic, library), _kept_cells),
        )
    ),
    Incumbent("spconv", ["cuda", "cpu"], hard_voxelize, _spconv, _census),
    Incumbent("BEVFusion", ["cuda"], dynamic_scatter, partial(_scatter, bevfusion_ops)),
    Incumbent("mmcv", ["cuda"], dynamic_scatter, partial(_scatter, mmcv_ops)),
    Incumbent("mx_driving", ["npu"], hard_voxelize, partial(_hard, mx_driving, True), _census),
    Incumbent("mx_driving", ["npu"], dynamic_voxelize, partial(_dynamic, mx_driving), _kept_cells),
    Incumbent("mx_driving", ["npu"], dynamic_scatter, partial(_scatter, mx_driving)),
    Incumbent("mx_driving", ["npu"], unique_voxel, _mx_unique, _kept_keys),
]
