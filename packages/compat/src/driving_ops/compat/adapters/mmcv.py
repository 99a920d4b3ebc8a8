"""mmcv, and mmdet3d over it. Boxes have z at the bottom, except in the IoU calls.

A call is replaced in the binary, `mmcv._ext`, where mmcv's Python around it suits every device.
Where that Python names CUDA, converts angles for the NPU or keeps tables for backward, the public
name is replaced.
"""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from ..calls import boxes, focal_loss, points, voxels
from ..hooks import Adapter
from ..packages import box_iou, group_points, roiaware_pool3d, voxelize


def hard_voxelize_forward(
    points: Tensor,
    voxel_size: Tensor,
    coors_range: Tensor,
    out_voxels: Tensor,
    coors: Tensor,
    num_points_per_voxel: Tensor,
    voxel_num: Tensor,
    max_points: int,
    max_voxels: int,
    NDim: int = 3,
    deterministic: bool = True,
) -> None:
    outs, grid = (out_voxels, coors, num_points_per_voxel), (voxel_size, coors_range)
    voxel_num.fill_(voxels.fill_voxels(outs, points, *grid, max_points, max_voxels, "ZYX"))


def dynamic_voxelize_forward(
    points: Tensor, voxel_size: Tensor, coors_range: Tensor, coors: Tensor, NDim: int = 3
) -> None:
    coors.copy_(voxelize.dynamic_voxelize(points, voxel_size, coors_range, "ZYX"))


def ball_query(
    min_radius: float,
    max_radius: float,
    sample_num: int,
    xyz: Tensor,
    center_xyz: Tensor,
    xyz_batch_cnt: Tensor | None = None,
    center_xyz_batch_cnt: Tensor | None = None,
) -> Tensor:
    if xyz_batch_cnt is None or center_xyz_batch_cnt is None:
        return group_points.ball_query(min_radius, max_radius, sample_num, xyz, center_xyz)
    counts = xyz_batch_cnt, center_xyz_batch_cnt  # with these, mmcv ignores `min_radius`
    return group_points.ball_query(0, max_radius, sample_num, xyz, center_xyz, *counts)


def nms(corners: Tensor, scores: Tensor, iou_threshold: float, offset: int) -> Tensor:
    upright = boxes.from_corners(corners, offset)
    return box_iou.bev_nms(upright, scores, iou_threshold, rotated=False)


def bbox_overlaps(
    bboxes1: Tensor, bboxes2: Tensor, ious: Tensor, mode: int, aligned: bool, offset: int
) -> None:
    pair = boxes.from_corners(bboxes1, offset), boxes.from_corners(bboxes2, offset)
    boxes.fill_overlaps(*pair, ious, ("iou", "iof")[mode], aligned)


def nms_rotated(
    dets: Tensor,
    scores: Tensor,
    iou_threshold: float,
    labels: Tensor | Sequence[int] | None = None,
    clockwise: bool = True,
) -> tuple[Tensor, Tensor | None]:
    """`labels` keeps no boxes apart, as in mmcv's CPU and CUDA kernels."""
    if not len(dets):
        return dets, None
    kept = box_iou.bev_nms(dets if clockwise else boxes.mirrored(dets), scores, iou_threshold)
    return torch.cat([dets[kept], scores[kept, None]], 1), kept


def nms3d_forward(
    best_first: Tensor,
    keep: Tensor,
    num_out: Tensor,
    nms_overlap_thresh: float,
    rotated: bool = True,
) -> None:
    num_out.fill_(boxes.fill_kept(best_first, keep, nms_overlap_thresh, rotated))


def diff_iou_rotated_3d(box3d1: Tensor, box3d2: Tensor) -> Tensor:
    iou = box_iou.iou_3d(box3d1, box3d2, aligned=True, z_origin="center")
    return iou.to(torch.result_type(box3d1, box3d2))


ADAPTER = Adapter(
    stand_ins={
        "mmcv._ext": {
            "get_compiler_version": lambda: "n/a",
            "get_compiling_cuda_version": lambda: "n/a",
        }
    },
    replaced={
        "mmcv._ext": {
            **voxels.SCATTER_BINARY,
            "hard_voxelize_forward": hard_voxelize_forward,
            "dynamic_voxelize_forward": dynamic_voxelize_forward,
            "nms": nms,
            "bbox_overlaps": bbox_overlaps,
            "iou3d_boxes_overlap_bev_forward": boxes.fill_overlaps,
            "iou3d_nms3d_forward": nms3d_forward,
            "iou3d_nms3d_normal_forward": partial(nms3d_forward, rotated=False),
            "roipoint_pool3d_forward": boxes.fill_roi_points,
            "sigmoid_focal_loss_forward": focal_loss.fill_loss,
            "sigmoid_focal_loss_backward": focal_loss.fill_gradient,
        },
        "mmcv.ops.ball_query": {"ball_query": ball_query},
        "mmcv.ops.box_iou_rotated": {"box_iou_rotated": boxes.box_iou_rotated},
        "mmcv.ops.diff_iou_rotated": {
            "diff_iou_rotated_2d": boxes.diff_iou_rotated_2d,
            "diff_iou_rotated_3d": diff_iou_rotated_3d,
        },
        "mmcv.ops.focal_loss": {"sigmoid_focal_loss": focal_loss.sigmoid_focal_loss},
        "mmcv.ops.furthest_point_sample": {
            "furthest_point_sample": group_points.furthest_point_sample,
            "furthest_point_sample_with_dist": group_points.furthest_point_sample_with_dist,
        },
        "mmcv.ops.gather_points": {"gather_points": group_points.gather_points},
        "mmcv.ops.group_points": {"grouping_operation": group_points.grouping_operation},
        "mmcv.ops.knn": {"knn": group_points.knn},
        "mmcv.ops.nms": {"nms_rotated": nms_rotated},
        "mmcv.ops.points_in_boxes": {
            "points_in_boxes_part": roiaware_pool3d.points_in_boxes_part,
            "points_in_boxes_all": roiaware_pool3d.points_in_boxes_all,
            "points_in_boxes_cpu": roiaware_pool3d.points_in_boxes_all,
        },
        "mmcv.ops.roiaware_pool3d": {
            "RoIAwarePool3dFunction.apply": roiaware_pool3d.roiaware_pool3d
        },
        "mmcv.ops.scatter_points": voxels.SCATTER_MODULE,
        "mmcv.ops.three_interpolate": {"three_interpolate": points.three_interpolate},
        "mmcv.ops.three_nn": {"three_nn": points.three_nn},
        "mmdet3d.models.data_preprocessors.voxelize": {
            "dynamic_scatter_3d": voxels.dynamic_scatter,
            "DynamicScatter3D.forward": voxels.scatter_layer_forward,
        },
    },
)
