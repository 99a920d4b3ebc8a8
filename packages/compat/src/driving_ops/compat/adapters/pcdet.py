"""OpenPCDet's compiled modules, which write into their last arguments. z is at a box's centre."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ..calls import boxes, checkpoints, kitti_metric, numpy_aliases, pooling, voxels
from ..calls.gradients import gradients
from ..calls.nearby import stacked_clouds
from ..hooks import Adapter
from ..libraries import PCDET_METRIC_KERNELS
from ..packages import group_points, roiaware_pool3d
from . import pcdet_neighbours, pcdet_repairs

# How far OpenPCDet moves a box's side faces out.
_GPU_MARGIN, _CPU_MARGIN = 1e-5, 1e-2


def _forward(op: Callable[..., Tensor], sizes: int = 0) -> Callable[..., None]:
    """The entry point `(*sizes, *inputs, out)`, whose sizes only repeat the tensors' shapes."""

    def entry(*arguments: Any) -> None:
        *inputs, out = arguments[sizes:]
        out.copy_(op(*inputs))

    return entry


def _backward(op: Callable[..., Tensor], sizes: int = 0) -> Callable[..., None]:
    """The entry point `(*sizes, grad, *inputs, out)` for an op that is linear in its features."""

    def entry(*arguments: Any) -> None:
        grad, *inputs, out = arguments[sizes:]
        out += gradients(lambda features: op(features, *inputs), grad, out)[0]

    return entry


def sample(B: int, N: int, npoint: int, xyz: Tensor, scratch: Tensor, out: Tensor) -> None:
    out.copy_(group_points.furthest_point_sample(xyz, npoint))


def ball_query(radius: float, nsample: int, new_xyz: Tensor, xyz: Tensor) -> Tensor:
    return group_points.ball_query(0, radius, nsample, xyz, new_xyz)


def three_nn(
    B: int, N: int, M: int, unknown: Tensor, known: Tensor, dist2: Tensor, idx: Tensor
) -> None:
    distances, indices = group_points.three_nn(unknown, known)
    dist2.copy_(distances.square())
    idx.copy_(indices)


def stack_sample(xyz: Tensor, scratch: Tensor, counts: Tensor, out: Tensor, npoint: Tensor) -> None:
    for cloud, picks in zip(stacked_clouds(counts), stacked_clouds(npoint), strict=True):
        local = group_points.furthest_point_sample(xyz[None, cloud], picks.stop - picks.start)
        out[picks] = local[0] + cloud.start


def stack_ball_query(
    radius: float, nsample: int, new_xyz: Tensor, new_counts: Tensor, xyz: Tensor, counts: Tensor
) -> Tensor:
    return group_points.ball_query(0, radius, nsample, xyz, new_xyz, counts, new_counts)


def stack_group(features: Tensor, counts: Tensor, idx: Tensor, idx_counts: Tensor) -> Tensor:
    return group_points.grouping_operation(features, idx, counts, idx_counts)


def stack_group_as_in_backward(
    features: Tensor, idx: Tensor, idx_counts: Tensor, counts: Tensor
) -> Tensor:
    return stack_group(features, counts, idx, idx_counts)


def stack_three_nn(
    unknown: Tensor, counts: Tensor, known: Tensor, known_counts: Tensor, dist2: Tensor, idx: Tensor
) -> None:
    for rows, cloud in zip(stacked_clouds(counts), stacked_clouds(known_counts), strict=True):
        distances, indices = group_points.three_nn(unknown[None, rows], known[None, cloud])
        dist2[rows], idx[rows] = distances[0].square(), indices[0] + cloud.start


def stack_interpolate(features: Tensor, idx: Tensor, weight: Tensor) -> Tensor:
    return group_points.three_interpolate(features.T[None], idx[None], weight[None])[0].T


def points_in_boxes_gpu(rois: Tensor, points: Tensor) -> Tensor:
    wider = boxes.widened(rois, _GPU_MARGIN)
    return roiaware_pool3d.points_in_boxes_part(points, wider, z_origin="center")


def points_in_boxes_cpu(rois: Tensor, points: Tensor) -> Tensor:
    wider = boxes.widened(rois, _CPU_MARGIN)
    return roiaware_pool3d.points_in_boxes_all(points[None], wider[None], z_origin="center")[0].T


def pool_cells(rois: Tensor, *arguments: Any) -> Tensor:
    wider = boxes.widened(rois, _GPU_MARGIN)
    return roiaware_pool3d.roiaware_pool3d(wider, *arguments, z_origin="center")


def pool_points(points: Tensor, rois: Tensor, *features_and_outs: Tensor) -> None:
    wider = boxes.widened(rois, _GPU_MARGIN)
    boxes.fill_roi_points(points, wider, *features_and_outs, z_origin="center")


@dataclass
class VoxelGenerator:
    """Takes and gives NumPy arrays, with cells as z, y, x."""

    vsize_xyz: Sequence[float]
    coors_range_xyz: Sequence[float]
    num_point_features: int
    max_num_points_per_voxel: int
    max_num_voxels: int

    def generate(self, points: Any) -> tuple[Any, ...]:
        grid = self.vsize_xyz, self.coors_range_xyz
        caps = self.max_num_points_per_voxel, self.max_num_voxels
        _, *results = voxels.hard_voxelize(torch.from_numpy(points.copy()), *grid, *caps, "ZYX")
        return tuple(result.numpy() for result in results)


_BINARIES: dict[str, Any] = {
    "pcdet.ops.bev_pool.bev_pool_ext": pooling.BINARY,
    "pcdet.ops.iou3d_nms.iou3d_nms_cuda": {
        "boxes_overlap_bev_gpu": boxes.fill_ground_overlaps,
        "boxes_aligned_overlap_bev_gpu": partial(boxes.fill_ground_overlaps, aligned=True),
        "paired_boxes_overlap_bev_gpu": partial(boxes.fill_ground_overlaps, aligned=True),
        "boxes_iou_bev_gpu": partial(boxes.fill_ground_overlaps, mode="iou"),
        "boxes_iou_bev_cpu": partial(boxes.fill_ground_overlaps, mode="iou"),
        "boxes_aligned_iou_bev_cpu": partial(boxes.fill_ground_overlaps, mode="iou", aligned=True),
        "nms_gpu": boxes.fill_kept,
        "nms_cpu": boxes.fill_kept,  # DrivingSDK's patches add this
        "nms_normal_gpu": partial(boxes.fill_kept, rotated=False),
    },
    "pcdet.ops.pointnet2.pointnet2_batch.pointnet2_batch_cuda": {
        "farthest_point_sampling_wrapper": sample,
        "ball_query_wrapper": _forward(ball_query, sizes=3),
        "gather_points_wrapper": _forward(group_points.gather_points, sizes=4),
        "gather_points_grad_wrapper": _backward(group_points.gather_points, sizes=4),
        "group_points_wrapper": _forward(group_points.group_points, sizes=5),
        "group_points_grad_wrapper": _backward(group_points.group_points, sizes=5),
        "three_nn_wrapper": three_nn,
        "three_interpolate_wrapper": _forward(group_points.three_interpolate, sizes=4),
        "three_interpolate_grad_wrapper": _backward(group_points.three_interpolate, sizes=4),
    },
    "pcdet.ops.pointnet2.pointnet2_stack.pointnet2_stack_cuda": {
        "farthest_point_sampling_wrapper": sample,
        "stack_farthest_point_sampling_wrapper": stack_sample,
        "ball_query_wrapper": _forward(stack_ball_query, sizes=2),
        "group_points_wrapper": _forward(stack_group, sizes=4),
        "group_points_grad_wrapper": _backward(stack_group_as_in_backward, sizes=5),
        "three_nn_wrapper": stack_three_nn,
        "three_interpolate_wrapper": _forward(stack_interpolate),
        "three_interpolate_grad_wrapper": _backward(stack_interpolate),
    },
    "pcdet.ops.roiaware_pool3d.roiaware_pool3d_cuda": {
        "points_in_boxes_gpu": _forward(points_in_boxes_gpu),
        "points_in_boxes_cpu": _forward(points_in_boxes_cpu),
    },
    "pcdet.ops.roipoint_pool3d.roipoint_pool3d_cuda": {"forward": pool_points},
}

ADAPTER = Adapter(
    stand_ins={"pcdet.version": {"__version__": "0.6.0"}},  # its setup.py writes this module
    replaced={
        **_BINARIES,
        PCDET_METRIC_KERNELS: {
            **kitti_metric.MODULE,
            "rotate_iou_cpu_eval": kitti_metric.rotate_iou_gpu_eval,  # in DrivingSDK's patches
        },
        "pcdet.ops.bev_pool.bev_pool": {"bev_pool": pooling.bev_pool},
        # The binary would have to fill tables for backward, which we do without.
        "pcdet.ops.roiaware_pool3d.roiaware_pool3d_utils": {
            "RoIAwarePool3dFunction.apply": pool_cells
        },
        "pcdet.datasets.processor.data_processor": {"VoxelGeneratorWrapper": VoxelGenerator},
    },
    wrapped={
        "pcdet.models.detectors.detector3d_template": {
            "Detector3DTemplate.load_params_from_file": checkpoints.allowing({}),
            "Detector3DTemplate.load_params_with_optimizer": checkpoints.allowing({}),
        },
        "pcdet.ops.roipoint_pool3d.roipoint_pool3d_utils": boxes.ROI_POINTS_MODULE,
        **pcdet_repairs.WRAPPED,
    },
    edits={
        **pcdet_neighbours.EDITS,
        # On any subpackage, since DrivingSDK's patches never import `pcdet.version`.
        r"pcdet\.\w+": numpy_aliases.restore,
    },
    missing={
        r"pcdet\.datasets\.argo2\..+": "It needs av2, and a kornia older than 0.7",
        r"pcdet\.ops\..+": "It needs the extensions that OpenPCDet's setup.py builds for CUDA",
    },
)
