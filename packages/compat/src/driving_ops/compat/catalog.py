"""Each library's ops, by the package that serves them. This imports neither them nor torch."""

import textwrap
from importlib.util import find_spec

PLAIN, TORCHVISION, MISSING = "plain PyTorch", "torchvision", "missing"

OPS = {
    "mmcv": {
        "voxelize": "Voxelization voxelization DynamicScatter dynamic_scatter",
        "group-points": """
            furthest_point_sample furthest_point_sample_with_dist PointsSampler ball_query knn
            gather_points grouping_operation QueryAndGroup three_nn three_interpolate
        """,
        "roiaware-pool3d": """
            points_in_boxes_all points_in_boxes_cpu points_in_boxes_part RoIAwarePool3d
            RoIPointPool3d
        """,
        "box-iou": """
            nms batched_nms nms_rotated nms3d nms3d_normal nms_bev nms_normal_bev bbox_overlaps
            box_iou_rotated boxes_iou3d boxes_iou_bev boxes_overlap_bev diff_iou_rotated_2d
            diff_iou_rotated_3d
        """,
        "sparse-conv": """
            SubMConv2d SubMConv3d SparseConv2d SparseConv3d SparseConvTranspose2d
            SparseConvTranspose3d SparseInverseConv2d SparseInverseConv3d SparseMaxPool2d
            SparseMaxPool3d
        """,
        "deformable": """
            MultiScaleDeformableAttention deform_conv2d DeformConv2d DeformConv2dPack
            modulated_deform_conv2d ModulatedDeformConv2d ModulatedDeformConv2dPack SAConv2d
        """,
        "bev-pool": "assign_score_withk",
        TORCHVISION: "roi_align RoIAlign",
        PLAIN: "sigmoid_focal_loss SigmoidFocalLoss softmax_focal_loss SoftmaxFocalLoss",
        MISSING: """
            active_rotated_filter bezier_align BezierAlign bias_act border_align
            BorderAlign box_iou_quadri carafe CARAFE carafe_naive CARAFENaive CARAFEPack
            chamfer_distance contour_expand convex_giou convex_iou Correlation deform_roi_pool
            DeformRoIPool DeformRoIPoolPack filter2d filtered_lrelu fused_bias_leakyrelu
            FusedBiasLeakyReLU masked_conv2d MaskedConv2d min_area_polygons
            ModulatedDeformRoIPoolPack nms_match nms_quadri pixel_group points_in_polygons
            prroi_pool PrRoIPool PSAMask riroi_align_rotated RiRoIAlignRotated
            roi_align_rotated roi_pool RoIAlignRotated RoIPool rotated_feature_align soft_nms
            SyncBatchNorm tin_shift TINShift upfirdn2d upsample2d
        """,
    },
    "mmdet3d": {
        "voxelize": "VoxelizationByGridShape DynamicScatter3D BEVFusion.Voxelization",
        "bev-pool": "BEVFusion.bev_pool",
        "box-iou": "rotate_iou_gpu_eval",
    },
    "pcdet": {
        "voxelize": "VoxelGeneratorWrapper",
        "bev-pool": "bev_pool",
        "group-points": """
            pointnet2_batch pointnet2_stack pointnet2_stack.three_nn_for_vector_pool_by_two_step
        """,
        "roiaware-pool3d": "roiaware_pool3d roipoint_pool3d",
        "box-iou": "iou3d_nms rotate_iou_gpu_eval",
        PLAIN: """
            ingroup_inds pointnet2_stack.voxel_query pointnet2_stack.vector_pool_with_voxel_query_op
        """,
    },
    "spconv": {
        "sparse-conv": """
            SparseConvTensor SparseModule SparseSequential SubMConv2d SubMConv3d SparseConv2d
            SparseConv3d SparseConvTranspose2d SparseConvTranspose3d SparseInverseConv2d
            SparseInverseConv3d SparseMaxPool2d SparseMaxPool3d SparseGlobalMaxPool
            SparseGlobalAvgPool SparseReLU SparseBatchNorm ToDense AddTable ConcatTable JoinTable
            functional.sparse_add
        """,
        "voxelize": "utils.PointToVoxel",
        MISSING: """
            SubMConv1d SubMConv4d SparseConv1d SparseConv4d SparseConvTranspose1d
            SparseConvTranspose4d SparseInverseConv1d SparseInverseConv4d SparseMaxPool1d
            SparseMaxPool4d SparseAvgPool1d SparseAvgPool2d SparseAvgPool3d hash.HashTable
            spatial.RemoveDuplicate ops.get_indice_pairs ops.indice_conv
        """,
    },
    "torch_scatter": {
        "voxelize": "scatter scatter_add scatter_sum scatter_mean scatter_max scatter_min",
        MISSING: """
            scatter_mul scatter_std scatter_logsumexp scatter_softmax scatter_log_softmax
            segment_csr segment_sum_csr segment_add_csr segment_mean_csr segment_min_csr
            segment_max_csr segment_coo segment_sum_coo segment_add_coo segment_mean_coo
            segment_min_coo segment_max_coo gather_csr gather_coo
        """,
    },
    "mx_driving": {
        "voxelize": """
            Voxelization voxelization dynamic_scatter npu_dynamic_scatter unique_voxel scatter_add
            scatter_max scatter_mean graph_softmax
        """,
        "bev-pool": """
            bev_pool bev_pool_v2 bev_pool_v3 npu_voxel_pooling_train assign_score_withk
            grid_sampler2d_v2 grid_sampler3d_v1
        """,
        "group-points": """
            furthest_point_sampling npu_furthest_point_sampling furthest_point_sample_with_dist knn
            group_points npu_group_points three_nn three_interpolate npu_index_select
        """,
        "roiaware-pool3d": """
            points_in_box npu_points_in_box points_in_boxes_all npu_points_in_box_all
            roiaware_pool3d roipoint_pool3d RoIPointPool3d
        """,
        "box-iou": """
            box_iou_rotated diff_iou_rotated_2d boxes_overlap_bev npu_boxes_overlap_bev
            boxes_iou_bev npu_rotated_iou npu_rotated_overlaps nms3d npu_nms3d nms3d_normal
            npu_nms3d_normal
        """,
        "sparse-conv": """
            SubMConv3d SparseConv3d SparseInverseConv3d SparseConvolution SparseConvTensor
            SparseModule SparseSequential
        """,
        "deformable": """
            multi_scale_deformable_attn npu_multi_scale_deformable_attn_function
            MultiScaleDeformableAttnFunction deformable_aggregation npu_deformable_aggregation
            deform_conv2d DeformConv2dFunction modulated_deform_conv2d ModulatedDeformConv2dFunction
        """,
        PLAIN: """
            sigmoid_focal_loss radius npu_gaussian npu_draw_gaussian_to_heatmap
            npu_assign_target_of_single_head npu_add_relu npu_max_pool2d hypot npu_batch_matmul
            npu_unique
        """,
        MISSING: """
            border_align box_iou_quadri cal_anchors_heading cartesian_to_frenet cylinder_query
            dataset default_patcher_builder Dsmi_dc_Func FftConv1dFunction fused_adamw_custom
            geometric_kernel_attention hungarian_match min_area_polygons nms3d_on_sight
            nms_rotated_dist NmsRotatedDistModel npu_box_iou_quadri npu_box_iou_rotated
            npu_fake_tensor_quant npu_fake_tensor_quant_inplace npu_fake_tensor_quant_with_axis
            npu_fft_conv1d npu_fused_bias_leaky_relu npu_scatter_mean_grad patch_mmcv_version
            patcher pixel_group roi_align_rotated roi_align_rotated_v2 sort_pairs
        """,
    },
}


def is_installed(package: str) -> bool:
    return find_spec(f"driving_ops.{package.replace('-', '_')}") is not None


def how_to_get(package: str) -> str:
    return f"driving-ops-{package} (from a clone: pip install ./packages/{package})"


def _status(source: str) -> str:
    if source == MISSING:
        return "missing, unless the library's own binary is installed"
    if source == PLAIN:
        return f"served in {PLAIN}"
    if source == TORCHVISION:
        return f"served by {TORCHVISION}" if find_spec(TORCHVISION) else f"needs {TORCHVISION}"
    if is_installed(source):
        return f"served by driving-ops-{source}"
    return f"needs {how_to_get(source)}"


def listing() -> str:
    """What `--list` prints."""
    lines = []
    for library, sources in OPS.items():
        lines.append(library)
        for source, names in sources.items():
            lines.append(f"  {_status(source)}")
            lines += [f"    {line}" for line in textwrap.wrap(", ".join(names.split()), 92)]
    return "\n".join(lines)
