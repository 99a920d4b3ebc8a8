"""`ball_query` on the NPU and CUDA."""

from __future__ import annotations

from typing import TYPE_CHECKING

from torch import Tensor

from .._runtime.accelerator.device import device_limits
from ..knn.accelerator import search

if TYPE_CHECKING:
    from .function import BallQuery


def ball_query(call: BallQuery) -> Tensor:
    from ..knn import kernels

    radii = call.min_radius, call.max_radius
    arguments = call.allocate(), call.sample_num, call.xyz, call.center_xyz, *radii
    if device_limits(call.xyz.device).kind == "cuda":
        return search(kernels.ball_kernel, *arguments)
    return search(kernels.shortlist_kernel, *arguments, BALL=True)
