"""Voxelization as SECOND, PointPillars and CenterPoint configure it."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import peers
import torch
from torch import Tensor

from driving_ops import voxelize
from driving_ops_testing.bench.case import Case, Workload


class Model(NamedTuple):
    sizes: list[float]
    ranges: list[float]
    max_points: int
    max_voxels: int


SECOND = Model([0.05, 0.05, 0.1], [0, -40, -3, 70.4, 40, 1], 5, 16000)
POINT_PILLARS = Model([0.16, 0.16, 4], [0, -39.68, -3, 69.12, 39.68, 1], 32, 16000)
CENTER_POINT = Model([0.075, 0.075, 0.2], [-54, -54, -5, 54, 54, 3], 10, 120000)


def _cloud(points: Tensor, work: Workload) -> Tensor:
    """`points` as the workload asks: further copies are shifted into other voxels."""
    copies = points.repeat(work.scale, 1, 1)
    copies[:, :, :2] += 0.21 * torch.arange(work.scale).view(-1, 1, 1)
    if work.skewed:
        copies[:, :, :3] = torch.tensor([10.01, 0.01, 0.01])
    return copies.flatten(0, 1)


def _front(work: Workload) -> Tensor:
    return _cloud(work.scans.front, work)


def _sweeps(work: Workload) -> Tensor:
    return _cloud(work.scans.sweeps(), work)


def _hard(name: str, cloud: Callable[[Workload], Tensor], model: Model) -> Case:
    def bind(function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda points: function(points, *model)

    return Case(
        f"hard_voxelize {name}",
        make=lambda work: (cloud(work),),
        ours=lambda points: voxelize.hard_voxelize(points, *model, "ZYX")[1:],
        plain={"sort": bind(peers.hard_voxelize)},
        libraries={"spconv": bind(peers.spconv_voxelize)},
        tiny=lambda: (torch.rand(8, 4),),
    )


def _scatter(reduce_type: str, *forms: str) -> Case:
    def make(work: Workload) -> tuple[Tensor, Tensor]:
        coors = voxelize.dynamic_voxelize(_sweeps(work), *CENTER_POINT[:2])
        return torch.randn(len(coors), 64, requires_grad=True), coors

    return Case(
        f"dynamic_scatter {reduce_type} CenterPoint",
        make=make,
        ours=lambda feats, coors: voxelize.dynamic_scatter(feats, coors, reduce_type),
        plain={form: partial(peers.dynamic_scatter, form=form) for form in forms},
        tiny=lambda: (torch.randn(8, 4), torch.randint(2, (8, 3)).int()),
    )


def _pillars(work: Workload) -> tuple[Tensor, Tensor]:
    _, coors, _ = voxelize.voxelize_batch([work.scans.front] * 2, *POINT_PILLARS, "ZYX")
    coors = coors.repeat(work.scale, 1) * (not work.skewed)
    return torch.randn(len(coors), 64, requires_grad=True), coors


def _pillar_map(coors: Tensor) -> tuple[int, int]:
    """The model's map, or one in proportion to the tiny input."""
    return (496, 432) if len(coors) > 8 else (2, 2)


CASES = [
    _hard("SECOND", _front, SECOND),
    _hard("PointPillars", _front, POINT_PILLARS),
    _hard("CenterPoint", _sweeps, CENTER_POINT),
    Case(
        "dynamic_voxelize CenterPoint",
        make=lambda work: (_sweeps(work),),
        ours=lambda points: voxelize.dynamic_voxelize(points, *CENTER_POINT[:2]),
        plain={"divide": lambda points: peers.dynamic_voxelize(points, *CENTER_POINT[:2])},
        tiny=lambda: (torch.rand(8, 5),),
    ),
    Case(
        "unique_voxel CenterPoint",
        make=lambda work: (voxelize.point_to_voxel(_sweeps(work), *CENTER_POINT[:2]),),
        ours=lambda keys: voxelize.unique_voxel(keys)[1:],
        plain={"sort": peers.unique_voxel},
        tiny=lambda: (torch.randint(5, (8,)),),
    ),
    Case(
        "voxelize_batch mean CenterPoint",
        make=lambda work: (_sweeps(work), _sweeps(work).flip(0)),
        ours=lambda *clouds: voxelize.voxelize_batch(clouds, *CENTER_POINT, "ZYX", reduce="mean"),
        plain={"sort": lambda *clouds: peers.batch_mean(clouds, *CENTER_POINT)},
        tiny=lambda: (torch.rand(4, 5), torch.rand(4, 5)),
    ),
    _scatter("mean", "embedding_bag", "index_add"),
    _scatter("max", "segment_reduce"),
    Case(
        "pillar_scatter PointPillars",
        make=_pillars,
        ours=lambda rows, coors: voxelize.pillar_scatter(rows, coors, 2, _pillar_map(coors), "ZYX"),
        plain={"add": lambda rows, coors: peers.pillar_scatter(rows, coors, 2, _pillar_map(coors))},
        tiny=lambda: (torch.randn(8, 4), torch.randint(2, (8, 4))),
    ),
]
