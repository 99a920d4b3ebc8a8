"""Searches among points, and interpolation from the three nearest."""

from torch import Tensor

from ..packages import group_points


def _require_xyz(axis: int = -1, **clouds: Tensor | None) -> None:
    for name, cloud in clouds.items():
        if isinstance(cloud, Tensor) and cloud.ndim >= -axis and cloud.shape[axis] != 3:
            shape = list(cloud.movedim(axis, -1).shape)
            raise ValueError(
                f"{name} must have 3 columns, got shape {shape}. The library's kernel "
                "would read those numbers as rows of three and find the wrong neighbours, as it "
                "does for DGCNN and SA-SSD"
            )


def knn(k: int, xyz: Tensor, center_xyz: Tensor | None = None, transposed: bool = False) -> Tensor:
    _require_xyz(-2 if transposed else -1, xyz=xyz, center_xyz=center_xyz)
    return group_points.knn(k, xyz, center_xyz, transposed)


def ball_query(
    min_radius: float,
    max_radius: float,
    sample_num: int,
    xyz: Tensor,
    center_xyz: Tensor,
    xyz_batch_cnt: Tensor | None = None,
    center_xyz_batch_cnt: Tensor | None = None,
) -> Tensor:
    _require_xyz(xyz=xyz, center_xyz=center_xyz)
    if xyz_batch_cnt is None or center_xyz_batch_cnt is None:
        return group_points.ball_query(min_radius, max_radius, sample_num, xyz, center_xyz)
    counts = xyz_batch_cnt, center_xyz_batch_cnt  # with these, mmcv ignores `min_radius`
    return group_points.ball_query(0, max_radius, sample_num, xyz, center_xyz, *counts)


def three_nn(target: Tensor, source: Tensor) -> tuple[Tensor, Tensor]:
    _require_xyz(target=target, source=source)
    distances, indices = group_points.three_nn(target, source)
    return distances.to(target.dtype), indices


def three_interpolate(features: Tensor, indices: Tensor, weight: Tensor) -> Tensor:
    return group_points.three_interpolate(features, indices, weight.detach())
