"""The sparse layers of SECOND, CenterPoint and Part-A2. Every case builds its maps."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import backbones
import peers
import torch
from backbones import Layer
from torch import Tensor

from driving_ops.sparse_conv import conv_map, sparse_max_pool
from driving_ops_testing.bench.case import Case, Workload
from driving_ops_testing.scans import Scans


class Model(NamedTuple):
    points: Callable[[Scans], Tensor]
    corner: tuple[float, float, float]  # x, y, z
    voxel: tuple[float, float, float]
    shape: tuple[int, int, int]  # z, y, x
    layers: list[Layer]


SECOND = Model(
    lambda scans: scans.front,
    (0, -40, -3),
    (0.05, 0.05, 0.1),
    (41, 1600, 1408),
    backbones.backbone((16, 32, 64, 64), (2, 2, 2, 2)),
)
CENTER_POINT = Model(
    Scans.sweeps,
    (-54, -54, -5),
    (0.075, 0.075, 0.2),
    (41, 1440, 1440),
    backbones.backbone((16, 32, 64, 128), (5, 4, 4, 4)),
)
ROI_GRID = (14, 14, 14)


def _batch(cells: Tensor, shape: Sequence[int], work: Workload) -> Tensor:
    """Shuffled sites, as in training. A larger scale is more samples; skewed is a solid slab."""
    if work.skewed:
        slab = min(shape[0], 8), *[math.isqrt(len(cells) // min(shape[0], 8))] * 2
        cells = torch.cartesian_prod(*map(torch.arange, slab))
    samples = torch.arange(work.scale).repeat_interleave(len(cells))[:, None]
    coors = torch.cat([samples, cells.repeat(work.scale, 1)], 1).int()
    return coors[torch.randperm(len(coors))]


def _voxels(model: Model, scans: Scans) -> Tensor:
    places = (model.points(scans)[:, :3] - torch.tensor(model.corner)) / torch.tensor(model.voxel)
    cells = places.floor().long().flip(1)
    inside: Tensor = cells[((cells >= 0) & (cells < torch.tensor(model.shape))).all(1)]
    return torch.as_tensor(inside.unique(dim=0))


def _inputs(coors: Tensor, channels: int, layers: Sequence[Layer]) -> tuple[Any, ...]:
    features, weights = torch.randn(len(coors), channels, requires_grad=True), []
    for layer in layers:
        weight = torch.randn(layer.channels, *layer.kernel_size, channels)
        weights.append((weight / math.sqrt(weight[0].numel() / 3)).requires_grad_())
        channels = layer.channels
    return features, coors, weights


def _chain(name: str, model: Model, first: int, end: int | None, channels: int) -> Case:
    """The model's layers from `first` to `end`, on the sites that the earlier ones leave."""
    earlier, layers = model.layers[:first], model.layers[first:end]

    def after_earlier(coors: Tensor) -> tuple[Tensor, Sequence[int]]:
        shape: Sequence[int] = model.shape
        for layer in earlier:
            if layer.stride:
                coors, shape = peers.strided_pairs(coors, shape, layer)[1:]
        return coors, shape

    tiny_sites, shape = after_earlier(torch.tensor([[0, 8, 8, x] for x in range(8)]).int())

    def make(work: Workload) -> tuple[Any, ...]:
        coors = _batch(_voxels(model, work.scans), model.shape, work)
        return _inputs(after_earlier(coors)[0], channels, layers)

    def by_spconv(*inputs: Any) -> Tensor:
        features, coors, weights = inputs
        return peers.with_modules("spconv.pytorch", features, coors, weights, shape, layers)()

    return Case(
        f"sparse_conv {name}",
        make=make,
        ours=partial(backbones.convolve, shape=shape, layers=layers),
        plain={"pairs": partial(peers.convolve, shape=shape, layers=layers)},
        libraries={"spconv": by_spconv},
        tiny=lambda: _inputs(tiny_sites, channels, layers),
        slow_to_simulate=model is CENTER_POINT,
    )


def _roi_cells(work: Workload) -> tuple[Tensor, Tensor]:
    """The occupied cells of 128 RoIs, each a sample."""
    occupied = torch.rand(128 * work.scale, *ROI_GRID) < 0.08
    if work.skewed:
        occupied = occupied.flatten().sort().values.view_as(occupied)
    coors = occupied.nonzero().int()
    return torch.randn(len(coors), 64, requires_grad=True), coors


CASES = [
    _chain("SECOND first stage", SECOND, 0, 2, 4),
    _chain("SECOND third stage", SECOND, 6, 8, 64),
    _chain("SECOND backbone", SECOND, 0, None, 4),
    _chain("CenterPoint backbone", CENTER_POINT, 0, None, 5),
    Case(
        "sparse_max_pool Part-A2",
        make=_roi_cells,
        ours=lambda features, coors: sparse_max_pool(features, conv_map(coors, ROI_GRID, 2, 2)),
        plain={"scatter_reduce": partial(peers.max_pool, shape=ROI_GRID)},
        tiny=lambda: (torch.randn(8, 4), torch.tensor([[0, 1, 1, x] for x in range(8)]).int()),
    ),
]
