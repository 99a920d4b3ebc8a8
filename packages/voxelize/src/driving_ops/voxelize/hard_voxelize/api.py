"""The public `hard_voxelize` and `voxelize_batch`."""

from collections.abc import Sequence
from typing import NamedTuple, SupportsIndex

import torch
from torch import Tensor

from .._runtime import checks
from .._runtime.checks import Numbers
from .._runtime.torch_internals import register_named_tuple
from ..arguments import check_points, schema_grid
from . import function


class HardVoxels(NamedTuple):
    num_voxels: int
    voxels: Tensor
    coors: Tensor
    num_points_per_voxel: Tensor


register_named_tuple(HardVoxels, "driving_ops.voxelize.HardVoxels")


def hard_voxelize(
    points: Tensor,
    voxel_sizes: Numbers,
    coor_ranges: Numbers,
    max_points: SupportsIndex,
    max_voxels: SupportsIndex,
    layout: str = "XYZ",
) -> HardVoxels:
    """Gathers a cloud's points by the cell that `dynamic_voxelize` gives them.

    Voxels are numbered as the cloud first reaches them, and each holds its earliest `max_points`
    points in the cloud's order. After `max_voxels` voxels, points in further cells are dropped
    while those in existing voxels are still taken. Only the points kept get a gradient.

    Args:
        points: `[N, F]` floats whose first three columns are x, y, z.
        voxel_sizes, coor_ranges: as for `grid_size`; in x, y, z order whatever the layout.
        max_points, max_voxels: at least 1. A `max_voxels` that is not reached costs nothing.
        layout: `"XYZ"` or `"ZYX"`, the order of the columns of `coors`.

    Returns a named tuple:
        num_voxels: M.
        voxels: `[M, max_points, F]` in the points' dtype, padded with zeros.
        coors: int32 `[M, 3]`, each voxel's cell.
        num_points_per_voxel: int32 `[M]`, the points kept.
    """
    checks.tensors(points=points)
    voxels, coors, counts, _ = function.hard_voxelize(
        points,
        None,
        *schema_grid(voxel_sizes, coor_ranges, layout),
        checks.integer("max_points", max_points),
        checks.integer("max_voxels", max_voxels),
        mean=False,
    )
    return HardVoxels(counts.shape[0], voxels, coors, counts)


def voxelize_batch(
    clouds: Sequence[Tensor] | Tensor,
    voxel_sizes: Numbers,
    coor_ranges: Numbers,
    max_points: SupportsIndex,
    max_voxels: SupportsIndex,
    layout: str = "XYZ",
    *,
    reduce: str | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """`hard_voxelize` of each cloud, joined into `(voxels, coors, num_points_per_voxel)`.

    `max_voxels` holds for each cloud, and `coors` is `[M, 4]` with the cloud's index first.

    Args:
        clouds: a list of `[N_i, F]` tensors of one dtype and device, or a `[B, N, F]` tensor. An
            empty list gives empty float32 results on CPU, with F = 3.
        reduce: with `"mean"`, `voxels` is `[M, F]`, the mean of the points kept, and the padded
            tensor is never made.
    """
    checks.refuse_jit_trace("voxelize_batch")
    if reduce is not None and (not isinstance(reduce, str) or reduce != "mean"):
        raise ValueError(f"reduce must be None or 'mean', got {reduce!r}")
    if isinstance(clouds, Tensor) and clouds.ndim == 3:
        checks.tensors(clouds=clouds)
        checks.fits_int32("the number of points", clouds.shape[0] * clouds.shape[1])
        points, cloud_sizes = clouds.flatten(0, 1), [clouds.shape[1]] * clouds.shape[0]
    else:
        points, cloud_sizes = _joined(clouds), [cloud.shape[0] for cloud in clouds]
    voxels, coors, counts, _ = function.hard_voxelize(
        points,
        cloud_sizes,
        *schema_grid(voxel_sizes, coor_ranges, layout),
        checks.integer("max_points", max_points),
        checks.integer("max_voxels", max_voxels),
        mean=reduce is not None,
    )
    return voxels, coors, counts


def _joined(clouds: Sequence[Tensor] | Tensor) -> Tensor:
    if not isinstance(clouds, (list, tuple)):
        got = f"shape {list(clouds.shape)}" if isinstance(clouds, Tensor) else type(clouds).__name__
        raise TypeError(f"clouds must be a list of tensors or a [B, N, F] tensor, got {got}")
    if not clouds:
        return torch.empty(0, 3, dtype=torch.float32, device="cpu")
    first = clouds[0]
    for index, cloud in enumerate(clouds):
        name = f"clouds[{index}]"
        checks.tensors(**{name: cloud})
        check_points(name, cloud)
        if index > 0:
            _check_alike(name, cloud, first)
    if len(clouds) == 1:
        return clouds[0]
    checks.fits_int32("the number of points", sum([cloud.shape[0] for cloud in clouds]))
    if first.dtype.itemsize > 2:
        return torch.cat(clouds)
    # Autocast refuses to join a half type other than its own.
    with torch.autocast(first.device.type, enabled=False):
        return torch.cat(clouds)


def _check_alike(name: str, cloud: Tensor, first: Tensor) -> None:
    checks.dtype(name, cloud, first.dtype)
    if cloud.device != first.device:
        raise ValueError(
            f"{name} must be on the device of clouds[0], {first.device}, got {cloud.device}"
        )
    if checks.known_true(cloud.shape[1] != first.shape[1]):
        raise ValueError(
            f"{name} must have {first.shape[1]} columns as clouds[0] has, got {cloud.shape[1]}"
        )
