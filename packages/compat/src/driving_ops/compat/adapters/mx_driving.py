"""DrivingSDK. Boxes have z at the bottom, except in `points_in_box`."""

from collections.abc import Sequence
from functools import partial
from importlib.util import find_spec
from types import ModuleType
from typing import Any

import torch
from torch import Tensor, nn

from .. import catalog, children, packages
from ..binaries import unless_served_by
from ..calls import boxes as box_calls
from ..calls import focal_loss, points, pooling, voxels
from ..calls.precision import at_least_float32
from ..hooks import Adapter, Names
from ..mx_driving_layout import INNER_NAMES, SPARSE_CONTAINERS, WITH_OPS, any_of
from ..packages import box_iou, group_points, roiaware_pool3d, voxelize_sdk
from . import (
    mx_driving_deformable,
    mx_driving_scatter,
    mx_driving_sparse,
    mx_driving_targets,
    mx_driving_tensors,
    npu,
)
from .mx_driving_stages import STAGES, unique_voxel


def bev_pool(feat: Tensor, geom_feat: Tensor, B: int, D: int, H: int, W: int) -> Tensor:
    return pooling.bev_pool(feat, geom_feat, B, D, H, W)


def bev_pool_v2(
    depth: Tensor,
    feat: Tensor,
    ranks_depth: Tensor,
    ranks_feat: Tensor,
    ranks_bev: Tensor,
    bev_feat_shape: Sequence[int],
    interval_starts: Tensor,
    interval_lengths: Tensor,
) -> Tensor:
    ranks = ranks_depth.int(), ranks_feat.int(), ranks_bev.int()
    intervals = interval_starts.int(), interval_lengths.int()
    features = depth.float(), feat.float()
    shape = pooling.sizes(bev_feat_shape)
    return packages.bev_pool.bev_pool_v2(*features, *ranks, shape, *intervals)


def bev_pool_v3(
    depth: Tensor | None,
    feat: Tensor,
    ranks_depth: Tensor | None,
    ranks_feat: Tensor | None,
    ranks_bev: Tensor,
    bev_feat_shape: Sequence[int],
) -> Tensor:
    shape = pooling.sizes(bev_feat_shape)
    if depth is None:
        # The kernel ignores the other ranks and the shape of `feat`: it reads one run of C numbers
        # for each cell.
        feat, ranks_depth, ranks_feat = feat.reshape(-1, shape[-1])[: len(ranks_bev)], None, None
    return packages.bev_pool.bev_pool_v3(depth, feat, ranks_depth, ranks_feat, ranks_bev, shape)


def voxel_pooling_train(geom_xyz: Tensor, input_features: Tensor, voxel_num: Any) -> Tensor:
    """[B, C, Y, X]: the sums over z of the features whose x, y, z cell is in the grid."""
    size_x, size_y, size_z = map(int, voxel_num)
    x, y, z = geom_xyz.flatten(1, -2).unbind(2)
    sample = torch.arange(len(x), dtype=x.dtype, device=x.device)[:, None].expand_as(x)
    outside = ((z < 0) | (z >= size_z)).to(x.dtype)  # layer 1 of a map with one layer is dropped
    cells = torch.stack([y, x, outside, sample], 2).flatten(0, 1)
    return bev_pool(input_features.flatten(0, -2), cells, len(x), 1, size_y, size_x).squeeze(2)


def voxelization(points: Tensor, *arguments: Any, **keywords: Any) -> Any:
    return voxelize_sdk.voxelization(points.detach(), *arguments, **keywords)


class Voxelization(voxelize_sdk.Voxelization):
    """The layer of `voxelize.compat`, except that it sends no gradient, as in DrivingSDK."""

    def forward(self, points: Tensor) -> Any:
        return super().forward(points.detach())


def furthest_point_sampling(point_xyz: Tensor, num_points: int) -> Tensor:
    return group_points.furthest_point_sample(point_xyz, num_points)


def points_in_box(boxes: Tensor, pt: Tensor) -> Tensor:
    # Its kernel counts the side faces as inside, and its tests define that as this margin.
    wider = box_calls.widened(boxes, 1e-5)
    return roiaware_pool3d.points_in_boxes_part(pt, wider, z_origin="center")


def points_in_boxes_all(boxes: Tensor, pts: Tensor) -> Tensor:
    return roiaware_pool3d.points_in_boxes_all(pts, boxes)


def roipoint_pool3d(
    num_sampled_points: int, points: Tensor, point_features: Tensor, boxes3d: Tensor
) -> tuple[Tensor, Tensor]:
    cloud = points.detach(), point_features.detach()
    return roiaware_pool3d.roipoint_pool3d(*cloud, boxes3d, num_sampled_points)


class RoIPointPool3d(nn.Module):
    def __init__(self, num_sampled_points: int = 512) -> None:
        super().__init__()
        self.num_sampled_points = num_sampled_points

    def forward(
        self, points: Tensor, point_features: Tensor, boxes3d: Tensor
    ) -> tuple[Tensor, Tensor]:
        return roipoint_pool3d(self.num_sampled_points, points, point_features, boxes3d)


def box_iou_rotated(boxes_a: Tensor, boxes_b: Tensor, *arguments: Any, **keywords: Any) -> Tensor:
    return box_calls.box_iou_rotated(boxes_a, boxes_b, *arguments, **keywords)


def boxes_overlap_bev(boxes_a: Tensor, boxes_b: Tensor) -> Tensor:
    """Five columns are two corners and a yaw that turns the other way."""
    a, b = (
        box_calls.mirrored(box_calls.from_corners(boxes)) if boxes.shape[-1] == 5 else boxes
        for boxes in (boxes_a, boxes_b)
    )
    return box_calls.overlaps(a, b, "overlap").to(boxes_a.dtype)


def boxes_iou_bev(boxes_a: Tensor, boxes_b: Tensor) -> Tensor:
    box_calls.require_columns(7, boxes_a=boxes_a, boxes_b=boxes_b)
    return box_calls.overlaps(boxes_a, boxes_b, "iou").to(boxes_a.dtype)


def _batched_overlaps(
    mode: str, boxes: Tensor, query_boxes: Tensor, trans: bool = False, is_cross: bool = True
) -> Tensor:
    """For boxes [B, N, 5] with angles in degrees, given by two corners if `trans`."""
    box_calls.require_columns(5, boxes=boxes, query_boxes=query_boxes)

    def ours(theirs: Tensor) -> Tensor:
        centred = box_calls.from_corners(theirs) if trans else at_least_float32(theirs)
        return torch.cat([centred[..., :4], centred[..., 4:].deg2rad()], -1)

    a, b = ours(boxes), ours(query_boxes)
    if not is_cross:
        return box_calls.overlaps(a, b, mode, aligned=True).to(boxes.dtype)
    result = boxes.new_empty(*a.shape[:2], b.shape[1])
    for sample_a, sample_b, out in zip(a, b, result, strict=True):
        box_calls.fill_overlaps(sample_a, sample_b, out, mode)
    return result


def rotated_iou(
    boxes: Tensor,
    query_boxes: Tensor,
    trans: bool = False,
    mode: int = 0,
    is_cross: bool = True,
    v_threshold: float = 0.0,
    e_threshold: float = 0.0,
) -> Tensor:
    """The thresholds are tolerances for corners and edges, which exact overlaps do not need."""
    return _batched_overlaps("iof" if mode else "iou", boxes, query_boxes, trans, is_cross)


def nms3d(boxes: Tensor, scores: Tensor, iou_threshold: float) -> Tensor:
    box_calls.require_columns(7, boxes=boxes)
    return box_iou.bev_nms(boxes, scores, iou_threshold)


def nms3d_normal(boxes: Tensor, scores: Tensor, iou_threshold: float) -> Tensor:
    """Unlike `nms3d`, this also removes a box whose overlap equals the threshold."""
    box_calls.require_columns(7, boxes=boxes)
    threshold = torch.tensor(float(iou_threshold), dtype=torch.float32, device="cpu")
    just_below = threshold.nextafter(torch.zeros_like(threshold)).item()
    max_kept = None if iou_threshold > 0 else 1
    return box_iou.bev_nms(boxes, scores, just_below, rotated=False, max_kept=max_kept)


_NAMES = {
    "bev_pool": bev_pool,
    "bev_pool_v2": bev_pool_v2,
    "bev_pool_v3": bev_pool_v3,
    "npu_voxel_pooling_train": voxel_pooling_train,
    "voxelization": voxelization,
    "Voxelization": Voxelization,
    "dynamic_scatter": voxels.dynamic_scatter,
    "npu_dynamic_scatter": voxels.dynamic_scatter,
    "unique_voxel": unique_voxel,
    "furthest_point_sampling": furthest_point_sampling,
    "npu_furthest_point_sampling": furthest_point_sampling,
    "furthest_point_sample_with_dist": group_points.furthest_point_sample_with_dist,
    "knn": points.knn,
    "group_points": group_points.group_points,
    "npu_group_points": group_points.group_points,
    "three_nn": points.three_nn,
    "three_interpolate": points.three_interpolate,
    "points_in_box": points_in_box,
    "npu_points_in_box": points_in_box,
    "points_in_boxes_all": points_in_boxes_all,
    "npu_points_in_box_all": points_in_boxes_all,
    "roiaware_pool3d": roiaware_pool3d.roiaware_pool3d,
    "roipoint_pool3d": roipoint_pool3d,
    "RoIPointPool3d": RoIPointPool3d,
    "box_iou_rotated": box_iou_rotated,
    "diff_iou_rotated_2d": box_calls.diff_iou_rotated_2d,
    "boxes_overlap_bev": boxes_overlap_bev,
    "npu_boxes_overlap_bev": boxes_overlap_bev,
    "boxes_iou_bev": boxes_iou_bev,
    "npu_rotated_iou": rotated_iou,
    "npu_rotated_overlaps": partial(_batched_overlaps, "overlap"),
    "nms3d": nms3d,
    "npu_nms3d": nms3d,
    "nms3d_normal": nms3d_normal,
    "npu_nms3d_normal": nms3d_normal,
    "sigmoid_focal_loss": focal_loss.sigmoid_focal_loss,
}
_SMALL_OPS = {**mx_driving_scatter.NAMES, **mx_driving_targets.NAMES, **mx_driving_tensors.NAMES}


def _transfer_to_npu(module: ModuleType) -> None:
    """Importing DrivingSDK does this, and its model examples rely on it."""
    if "cpu" not in children.choices() and find_spec("torch_npu"):
        npu.transfer()


_MISSING = any_of(catalog.OPS["mx_driving"][catalog.MISSING])
_REMEDY = "It needs DrivingSDK's own package, mx-driving, which runs on Ascend alone"

_SPARSE: dict[str, Names] = {
    WITH_OPS: mx_driving_sparse.NAMES,
    SPARSE_CONTAINERS: mx_driving_sparse.HELPERS,
}
_DEFORMABLE: dict[str, Names] = {
    WITH_OPS: mx_driving_deformable.NAMES,
    "mx_driving.ops.npu_deformable_aggregation": mx_driving_deformable.AGGREGATION_MODULE,
}


def _where_installed(module: ModuleType) -> None:
    """An installed DrivingSDK keeps its small ops, and those whose package of ours is absent."""
    for package, names in (("sparse-conv", _SPARSE), ("deformable", _DEFORMABLE)):
        if catalog.is_installed(package):
            Adapter(replaced=names).apply(module)
    unless_served_by("mx_driving._C", _SMALL_OPS)(module)


ADAPTER = Adapter(
    stand_ins={
        **_SPARSE,
        **_DEFORMABLE,
        WITH_OPS: {**_SPARSE[WITH_OPS], **_DEFORMABLE[WITH_OPS], **_SMALL_OPS},
        "mx_driving._C": {"_init_op_api_so_path": lambda path: None},  # called on import
    },
    replaced={WITH_OPS: _NAMES, "mx_driving._C": STAGES},
    edits={WITH_OPS: _where_installed, "mx_driving": _transfer_to_npu},
    missing={rf"{WITH_OPS}\.{_MISSING}|{INNER_NAMES}|mx_driving\._C\.\w+": _REMEDY},
)
