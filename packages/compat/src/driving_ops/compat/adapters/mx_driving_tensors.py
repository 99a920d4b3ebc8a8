"""DrivingSDK's faster forms of torch's own functions, without its limits on sizes and dtypes."""

from typing import Any

import torch
from torch import Tensor

from ..calls.checks import require_index_dtype, require_tensors
from ..calls.grid_sample import grid_sample
from ..calls.precision import at_least_float32
from ..packages import group_points


def npu_index_select(feature: Tensor, dim: int, index: Tensor) -> Tensor:
    require_tensors(feature=feature, index=index)
    if feature.dim() != 2 or index.dim() != 1:
        shapes = f"{list(feature.shape)} and {list(index.shape)}"
        raise ValueError(f"feature must be [N, C] and index [M], got {shapes}")
    if dim not in (0, -2):
        raise ValueError(f"dim must be 0 or -2, got {dim}")
    require_index_dtype("index", index)
    if index.is_cpu and (outside := (index < 0) | (index >= len(feature))).any():
        raise IndexError(f"index must be in [0, {len(feature)}), got {int(index[outside][0])}")
    if not feature.is_floating_point():
        return feature.index_select(0, index)
    # torch would sum a repeated row's gradients in no fixed order on an accelerator.
    counts = (index.new_full((1,), len(rows)) for rows in (feature, index))
    return group_points.grouping_operation(feature, index[:, None], *counts).squeeze(2)


def npu_add_relu(x: Tensor, y: Tensor) -> Tensor:
    """Leaves `x` as it is. DrivingSDK overwrites one of two million elements or more."""
    return (x + y).relu_()


def npu_max_pool2d(x: Tensor, kernel_size: Any, stride: Any, padding: Any) -> Tensor:
    sizes = [n.tolist() if isinstance(n, Tensor) else n for n in (kernel_size, stride, padding)]
    return torch.max_pool2d(x, sizes[0], sizes[1], sizes[2])


def hypot(input: Tensor, other: Tensor) -> Tensor:
    """Written out, because the NPU lacks `torch.hypot`. Scaling keeps the squares in range."""
    require_tensors(input=input, other=other)
    x, y = at_least_float32(input), at_least_float32(other)
    scale = x.abs().maximum(y.abs()).detach().clamp(1e-30, 1e30)
    lengths = scale * ((x / scale).square() + (y / scale).square()).sqrt()
    dtype = torch.promote_types(input.dtype, other.dtype)
    return lengths.to(dtype) if dtype.is_floating_point else lengths


def npu_batch_matmul(projection_mat: Tensor, pts_extend: Tensor) -> Tensor:
    """Matrices times columns. The patcher sends `torch.matmul` here, so this must not call it."""
    require_tensors(projection_mat=projection_mat, pts_extend=pts_extend)
    if projection_mat.dim() < 2 or pts_extend.shape[-2:] != (projection_mat.shape[-1], 1):
        shapes = f"{list(projection_mat.shape)} and {list(pts_extend.shape)}"
        raise ValueError(
            f"projection_mat must be [..., M, K] and pts_extend [..., K, 1], got {shapes}"
        )
    dtype = torch.promote_types(projection_mat.dtype, pts_extend.dtype)
    if projection_mat.dtype == torch.float16:  # which DrivingSDK keeps, whatever the points are
        dtype = torch.float16
    if dtype.is_floating_point:
        projection_mat, pts_extend = at_least_float32(projection_mat), at_least_float32(pts_extend)
    return (projection_mat * pts_extend.mT).sum(-1, keepdim=True).to(dtype)


def npu_unique(input: Tensor) -> Tensor:
    values: Tensor = torch.unique(input.detach())
    return values


def grid_sampler2d_v2(
    input: Tensor,
    grid: Tensor,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool = False,
) -> Tensor:
    return grid_sample(input, grid, mode, padding_mode, align_corners)


def grid_sampler3d_v1(
    input: Tensor,
    grid: Tensor,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool = True,
) -> Tensor:
    """Corners are aligned by default, as in DrivingSDK's code. Its page says that they are not."""
    return grid_sample(input, grid, mode, padding_mode, align_corners)


NAMES = {
    "npu_index_select": npu_index_select,
    "npu_add_relu": npu_add_relu,
    "npu_max_pool2d": npu_max_pool2d,
    "hypot": hypot,
    "npu_batch_matmul": npu_batch_matmul,
    "npu_unique": npu_unique,
    "grid_sampler2d_v2": grid_sampler2d_v2,
    "grid_sampler3d_v1": grid_sampler3d_v1,
}
