"""The ops behind `frustum_points`: one for each dtype of the result."""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor

from .._runtime import checks, native
from .._runtime.operator import Call, Operator, OpFunction
from ..arguments import check_extent
from .gradient import frustum_gradients

_SIGNATURE = (
    "(Tensor intrinsics, Tensor camera_to_ego, Tensor depths, Tensor? post_rots, "
    "Tensor? post_trans, SymInt[] image_size, SymInt[] feature_size) -> Tensor"
)


@dataclass
class FrustumPoints(Call[Tensor]):
    """Gives float32 whatever the arguments' dtypes, as stored programs expect."""

    schema = f"bev_frustum_points{_SIGNATURE}"
    dtype: ClassVar[torch.dtype] = torch.float32
    intrinsics: Tensor
    camera_to_ego: Tensor
    depths: Tensor
    post_rots: Tensor | None
    post_trans: Tensor | None
    image_size: list[int]
    feature_size: list[int]

    @property
    def tensors(self) -> tuple[Tensor | None, ...]:
        return self.intrinsics, self.camera_to_ego, self.depths, self.post_rots, self.post_trans

    @property
    def frustum(self) -> tuple[int, ...]:
        return *self.intrinsics.shape[:2], self.depths.shape[0], *self.feature_size

    def check(self) -> None:
        cameras: list[tuple[str, Tensor, tuple[str | int, ...]]] = [
            ("intrinsics", self.intrinsics, ("B", "N", 3, 3)),
            ("camera_to_ego", self.camera_to_ego, ("B", "N", 4, 4)),
        ]
        if self.post_rots is not None:
            cameras.append(("post_rots", self.post_rots, ("B", "N", 3, 3)))
        if self.post_trans is not None:
            cameras.append(("post_trans", self.post_trans, ("B", "N", 3)))
        for name, tensor, _ in cameras:
            checks.float_dtype(name, tensor)
        if self.depths.dtype not in (torch.int32, torch.int64):
            checks.float_dtype("depths", self.depths)
        checks.shapes(*cameras, ("depths", self.depths, ("depths",)))
        _check_size("image_size", self.image_size, minimum=1)
        _check_size("feature_size", self.feature_size, minimum=0)
        check_extent("B, N, depths, h, w", self.frustum)

    def allocate(self) -> Tensor:
        return checks.new_result(self.intrinsics, (*self.frustum, 3), "feature_size", self.dtype)

    def kernel_inputs(self) -> list[Tensor | None]:
        cast = Tensor.double if self.dtype == torch.float64 else Tensor.float  # cheaper than `to`
        return [None if tensor is None else cast(tensor).contiguous() for tensor in self.tensors]

    def cpu(self) -> Tensor:
        points = self.allocate()
        native.call("frustum_points", *self.kernel_inputs(), *self.image_size, points)
        return points


@dataclass
class FrustumPointsFloat64(FrustumPoints):
    schema = f"bev_frustum_points_float64{_SIGNATURE}"
    dtype = torch.float64


def _check_size(name: str, size: list[int], minimum: int) -> None:
    if len(size) != 2:
        raise ValueError(f"{name} must be (height, width), got {size}")
    for extent in size:
        checks.at_least(name, extent, minimum)
        checks.fits_int32(name, extent)


class FrustumPointsFunction(OpFunction):
    @staticmethod
    def save(ctx: Any, call: FrustumPoints, results: Tensor) -> tuple[Tensor | None, ...]:
        ctx.image_size = call.image_size
        return call.tensors

    @staticmethod
    def gradients(ctx: Any, grad: Tensor) -> dict[str, Tensor]:
        return frustum_gradients(grad, ctx.image_size, *ctx.saved_tensors)


class FrustumPointsFloat64Function(FrustumPointsFunction):
    """The same gradients. A Function serves one op, so this op needs a class of its own."""


frustum_points = Operator(FrustumPoints, FrustumPointsFunction)
frustum_points_float64 = Operator(FrustumPointsFloat64, FrustumPointsFloat64Function)
