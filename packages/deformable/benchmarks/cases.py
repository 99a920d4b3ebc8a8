"""The deformable layers of BEVFormer, Deformable DETR, SparseDrive, FCOS3D and CenterPoint."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import peers
import sampling_points as points
import torch
from sampling_points import Inputs, pyramid
from torch import Tensor

from driving_ops.deformable import (
    deform_conv2d,
    deformable_aggregation,
    multi_scale_deformable_attn,
)
from driving_ops_testing.bench.case import Case, Workload
from driving_ops_testing.scans import simulated_scans


def _tiny(make: Callable[[Workload], Inputs]) -> Callable[[], Inputs]:
    return lambda: make(Workload(simulated_scans()))


def _temporal(work: Workload) -> Inputs:
    """Each cell looks around itself, in this frame's map and in the last one's."""
    anchors = points.cell_centres(200)[:, None].expand(2, -1, 4, 2)
    return points.attention(anchors, [(200, 200)], work)


def _decoder(batch: int, queries: int, sizes: points.Sizes, work: Workload) -> Inputs:
    anchors = torch.rand(batch, queries, 1, 2).expand(-1, -1, 4, 2)
    return points.attention(anchors, sizes, work, noise=4)


def _by_ms_deform_attn(*inputs: Tensor) -> Any:
    return import_module("torch_ms_deform_attn").ms_deform_attn(*inputs)


def _attention(
    name: str, make: Callable[[Workload], Inputs], slow_to_simulate: bool = False
) -> Case:
    return Case(
        f"multi_scale_deformable_attn {name}",
        make=make,
        ours=multi_scale_deformable_attn,
        plain={"embedding_bag": peers.attention_by_bags, "grid_sample": peers.attention_by_grids},
        libraries={"torch-ms-deform-attn": _by_ms_deform_attn},
        tiny=_tiny(partial(_decoder, 1, 2, pyramid(6, 8, 2))),
        slow_to_simulate=slow_to_simulate,
    )


def _convolve(input: Tensor, offset: Tensor, weight: Tensor, mask: Tensor | None = None) -> Tensor:
    return deform_conv2d(input, offset, weight, padding=1, mask=mask)


def _by_torchvision(
    input: Tensor, offset: Tensor, weight: Tensor, mask: Tensor | None = None
) -> Any:
    convolve = import_module("torchvision.ops").deform_conv2d
    return convolve(input, offset, weight, padding=1, mask=mask)


def _convolution(name: str, shape: tuple[int, ...], groups: int, masked: bool) -> Case:
    return Case(
        f"deform_conv2d {name}",
        make=partial(points.convolution, shape, groups, masked),
        ours=_convolve,
        plain={
            "embedding_bag": peers.convolution_by_bags,
            "grid_sample": peers.convolution_by_grids,
        },
        libraries={"torchvision": _by_torchvision},
        tiny=_tiny(partial(points.convolution, (1, 8, 3, 4), groups, masked)),
        slow_to_simulate=True,
    )


CASES = [
    _attention("BEVFormer-tiny cross", partial(points.cross_attention, 50, [(15, 25)], 960)),
    _attention(
        "BEVFormer-base cross",
        partial(points.cross_attention, 200, pyramid(116, 200, 4), 928),
        slow_to_simulate=True,
    ),
    _attention("BEVFormer-base temporal", _temporal, slow_to_simulate=True),
    _attention("Deformable DETR decoder", partial(_decoder, 2, 300, pyramid(100, 134, 4))),
    Case(
        "deformable_aggregation SparseDrive",
        make=partial(points.aggregation, 900, pyramid(64, 176, 4)),
        ours=deformable_aggregation,
        plain={
            "embedding_bag": peers.aggregation_by_bags,
            "grid_sample": peers.aggregation_by_grids,
        },
        tiny=_tiny(partial(points.aggregation, 2, pyramid(2, 4, 2))),
    ),
    _convolution("FCOS3D ResNet-101 stage 3", (2, 256, 58, 100), groups=1, masked=True),
    _convolution("CenterPoint head", (1, 64, 128, 128), groups=4, masked=False),
]
