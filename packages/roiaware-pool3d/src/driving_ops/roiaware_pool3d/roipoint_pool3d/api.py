"""`roipoint_pool3d`, as a function and as a module."""

from typing import SupportsIndex

from torch import Tensor, nn

from .._runtime import checks
from .._runtime.dtypes import sum_dtype
from .._runtime.z_origin import origin_level
from .function import check_settings, pool_points


def roipoint_pool3d(
    points: Tensor,
    point_features: Tensor,
    boxes: Tensor,
    num_sampled_points: SupportsIndex,
    *,
    z_origin: str = "bottom",
) -> tuple[Tensor, Tensor]:
    """Takes the first S points in each box, by the box test of `roiaware_pool3d`.

    They come in input order, and are repeated in turn if the box holds fewer.

    Args:
        points: `[B, N, 3]`. They get a gradient, as values of the result.
        point_features: `[B, N, C]`, which get a gradient.
        boxes: `[B, T, 7]`: x, y, z, size x, size y, size z, and yaw, counter-clockwise about z.
        num_sampled_points: S, at least 1.
        z_origin: whether a box's z is its `"bottom"` or its `"center"`.

    Returns:
        `[B, T, S, 3 + C]`, where a row is a point as it was given and then its features; and int32
        `[B, T]`, which is 1 for a box with no point. Such a box's rows are zero. The rows have the
        wider dtype of `points` and `point_features`, which is float32 for float16 with bfloat16.
    """
    checks.tensors(points=points, point_features=point_features, boxes=boxes)
    origin_level(z_origin)
    samples = checks.integer("num_sampled_points", num_sampled_points)
    if points.dtype != point_features.dtype:
        checks.feature_dtype("points", points)
        checks.feature_dtype("point_features", point_features)
        # Of two different float dtypes, this is the narrowest that holds both.
        point_features = point_features.to(sum_dtype(points.dtype, point_features.dtype))
    pooled, empty, _ = pool_points(points, point_features, boxes, samples, z_origin)
    return pooled, empty


class RoIPointPool3d(nn.Module):
    """`roipoint_pool3d` with fixed settings, called as `(points, point_features, boxes)`."""

    def __init__(
        self, num_sampled_points: SupportsIndex = 512, *, z_origin: str = "bottom"
    ) -> None:
        super().__init__()
        self.num_sampled_points = checks.integer("num_sampled_points", num_sampled_points)
        self.z_origin = z_origin
        check_settings(self.num_sampled_points, z_origin)

    def forward(
        self, points: Tensor, point_features: Tensor, boxes: Tensor
    ) -> tuple[Tensor, Tensor]:
        return roipoint_pool3d(
            points, point_features, boxes, self.num_sampled_points, z_origin=self.z_origin
        )

    def extra_repr(self) -> str:
        return f"num_sampled_points={self.num_sampled_points}, z_origin={self.z_origin!r}"
