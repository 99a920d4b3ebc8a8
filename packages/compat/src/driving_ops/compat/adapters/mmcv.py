"""mmcv's ops. Boxes have z at the bottom, except in the IoU calls.

A call is replaced in the binary, `mmcv._ext`, where mmcv's Python around it suits every device.
Where that Python names CUDA, converts angles for the NPU or keeps tables for backward, the public
name is replaced.
"""

from functools import partial

import torch
from torch import Tensor

from ..binaries import unless_served_by
from ..calls import boxes, focal_loss, points, polygons, suppression, voxels
from ..calls.assign_scores import assign_score_withk
from ..hooks import Adapter
from ..packages import box_iou, group_points, roiaware_pool3d
from . import mmcv_deformable, mmcv_roi_align, mmcv_sparse

# Pickles of 0.1.0 name these three here.
ball_query, nms, nms_rotated = points.ball_query, suppression.kept_upright, suppression.nms_rotated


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
    coors.copy_(voxels.point_cells(points, voxel_size, coors_range, "ZYX"))


def points_in_boxes_cpu(points: Tensor, boxes: Tensor) -> Tensor:
    """Unlike mmcv's other two box tests, this takes integers."""
    pair = (tensor if tensor.is_floating_point() else tensor.float() for tensor in (points, boxes))
    return roiaware_pool3d.points_in_boxes_all(*pair)


def bbox_overlaps(
    bboxes1: Tensor, bboxes2: Tensor, ious: Tensor, mode: int, aligned: bool, offset: int
) -> None:
    pair = boxes.from_corners(bboxes1, offset), boxes.from_corners(bboxes2, offset)
    boxes.fill_overlaps(*pair, ious, ("iou", "iof")[mode], aligned)


def nms3d_forward(
    best_first: Tensor,
    keep: Tensor,
    num_out: Tensor,
    nms_overlap_thresh: float,
    rotated: bool = True,
) -> None:
    num_out.fill_(boxes.fill_kept(best_first, keep, nms_overlap_thresh, rotated))


def diff_iou_rotated_3d(box3d1: Tensor, box3d2: Tensor) -> Tensor:
    """Further columns, such as velocities, are ignored."""
    iou = box_iou.iou_3d(box3d1[..., :7], box3d2[..., :7], aligned=True, z_origin="center")
    return iou.to(torch.result_type(box3d1, box3d2))


ADAPTER = Adapter(
    stand_ins={
        "mmcv._ext": {
            **mmcv_deformable.BINARY_STAND_INS,
            **mmcv_roi_align.BINARY_STAND_INS,
            **mmcv_sparse.BINARY_STAND_INS,
            "get_compiler_version": lambda: "n/a",
            "get_compiling_cuda_version": lambda: "n/a",
        }
    },
    replaced={
        "mmcv._ext": {
            **mmcv_deformable.BINARY,
            **voxels.SCATTER_BINARY,
            "hard_voxelize_forward": hard_voxelize_forward,
            "dynamic_voxelize_forward": dynamic_voxelize_forward,
            "nms": nms,
            "diff_iou_rotated_sort_vertices_forward": polygons.sort_vertices,
            "bbox_overlaps": bbox_overlaps,
            "iou3d_boxes_overlap_bev_forward": boxes.fill_ground_overlaps,
            "iou3d_nms3d_forward": nms3d_forward,
            "iou3d_nms3d_normal_forward": partial(nms3d_forward, rotated=False),
            "roipoint_pool3d_forward": boxes.fill_roi_points,
            "sigmoid_focal_loss_forward": focal_loss.fill_loss,
            "sigmoid_focal_loss_backward": focal_loss.fill_gradient,
        },
        **mmcv_deformable.REPLACED,
        "mmcv.ops.ball_query": {"ball_query": ball_query},
        "mmcv.ops.box_iou_rotated": {"box_iou_rotated": boxes.box_iou_rotated},
        "mmcv.ops.diff_iou_rotated": {
            "diff_iou_rotated_2d": boxes.diff_iou_rotated_2d,
            "diff_iou_rotated_3d": diff_iou_rotated_3d,
        },
        "mmcv.ops.focal_loss": {
            "sigmoid_focal_loss": focal_loss.sigmoid_focal_loss,
            "SoftmaxFocalLossFunction.apply": focal_loss.softmax_focal_loss,
            "softmax_focal_loss": focal_loss.softmax_focal_loss,
        },
        "mmcv.ops.furthest_point_sample": {
            "furthest_point_sample": group_points.furthest_point_sample,
            "furthest_point_sample_with_dist": group_points.furthest_point_sample_with_dist,
        },
        "mmcv.ops.gather_points": {"gather_points": group_points.gather_points},
        "mmcv.ops.group_points": {"grouping_operation": group_points.grouping_operation},
        "mmcv.ops.knn": {"knn": points.knn},
        "mmcv.ops.nms": {"batched_nms": suppression.batched_nms, "nms_rotated": nms_rotated},
        "mmcv.ops.points_in_boxes": {
            "points_in_boxes_part": roiaware_pool3d.points_in_boxes_part,
            "points_in_boxes_all": roiaware_pool3d.points_in_boxes_all,
            "points_in_boxes_cpu": points_in_boxes_cpu,
        },
        "mmcv.ops.roiaware_pool3d": {
            "RoIAwarePool3dFunction.apply": roiaware_pool3d.roiaware_pool3d
        },
        "mmcv.ops.scatter_points": voxels.SCATTER_MODULE,
        "mmcv.ops.three_interpolate": {"three_interpolate": points.three_interpolate},
        "mmcv.ops.three_nn": {"three_nn": points.three_nn},
    },
    wrapped={"mmcv.ops.roipoint_pool3d": boxes.ROI_POINTS_MODULE, **mmcv_sparse.WRAPPED},
    edits={
        "mmcv.ops.assign_score_withk": unless_served_by(
            "mmcv._ext",
            dict.fromkeys(["assign_score_withk", "AssignScoreWithK.apply"], assign_score_withk),
        )
    },
    # mmcv asserts that its binary has each name, and every release and fork has other names.
    missing={".+": "It needs a compiled mmcv in place of mmcv-lite"},
)
