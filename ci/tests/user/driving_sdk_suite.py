"""Which of the files in DrivingSDK's tests/torch run on compat. Names lack their "test_".

In these the expected result comes from compat too, so they show only that two adapters agree:
scatter_add, scatter_max and scatter_mean (from torch_scatter), and deformable_conv2d (from mmcv).
That of graph_softmax is built on compat's scatter_max and scatter_add.
In these it comes from the function of torch's that compat calls, so they check only arguments:
add_relu, npu_unique and the grid samplers, apart from the gradient of their maps.

These files are for ops that compat serves, and are not run:
- group_points_grad, roiaware_pool3d_grad, three_interpolate: every test calls the backward pass of
  an autograd Function that only DrivingSDK has.
- modulated_deformable_conv2d, sparse_conv3d_grad, subm_sparse_conv3d_grad and
  modulated_deformable_conv2d_grad: they need prettytable, which users do not install.
- sparse_inverse_conv3d: it gives spconv weights in the layout of spconv 2.1.
- roipoint_pool3d: it seeds itself from the system, and has boxes up to 2^64 high. Like mmcv, we
  measure from a box's centre, which rounds away a gap below it of under 1e-7 of its height.
- npu_max_pool2d, sigmoid_focal_loss, sparse_conv3d, subm_sparse_conv3d: their test is too large.
"""

QUICK = """
    assign_score_withk grid_sampler2d_v2 npu_assign_target_of_single_head npu_batch_matmul
    npu_draw_gaussian_to_heatmap npu_gaussian npu_index_select npu_unique scatter_max add_relu hypot
"""
SLOW = """
    graph_softmax grid_sampler2d_v2_grad grid_sampler3d_grad_v1 radius scatter_add scatter_mean
    bev_pool bev_pool_v2 bev_pool_v3 box_iou boxes_overlap_bev deformable_aggregation
    deformable_aggregation_grad deformable_conv2d diff_iou_rotated furthest_point_sample_with_dist
    furthest_point_sampling group_points hard_voxelize knn multi_scale_deformable_attn
    npu_dyn_voxelization npu_dynamic_scatter npu_nms3d npu_nms3d_normal point_to_voxel points_in_box
    points_in_box_all roiaware_pool3d rotated_iou three_nn unique_voxel voxel_pooling_train
    voxel_to_point
"""

# Tests that are left out, as their data or their own reference take gigabytes or minutes.
TOO_LARGE = {
    "add_relu": "npu_add_relu_large_number npu_add_relu_fp16_large_number",
    "grid_sampler3d_grad_v1": "model_case",
    "scatter_add": "scatter_add_dim_more scatter_add_with_dimsize",
    "scatter_mean": "scatter_mean_dim_more scatter_mean_with_dimsize",
    "deformable_conv2d": "deformable_conv2d_single_group",
    "knn": "knn_case2 knn_case3",
    "multi_scale_deformable_attn": "embed_32 embed_unaligned fp16 fully_embed_256",
    "points_in_box": "points_in_box_shape_large_batch",
    "points_in_box_all": "points_in_box_shape_large_boxes_points",
}

# Tests that cannot pass, with a pattern for the error that each must give.
_OTHER_WORDS = "AssertionError: .* must "  # it wants DrivingSDK's text for an error that we raise
_NOT_SERVED = "has no counterpart"  # a Function's pass, a call in `_C`, or box_iou_quadri
_OTHER_NUMBERS = "numbers differ"
FAILING = {
    "assign_score_withk": {
        # It wants an error for a size that works here.
        "assign_score_withk_should_raise_error_when_M_plus_out_dim_is_equals_5025": "than 5000",
    },
    "hypot": {"hypot_grad_with_size_one": _NOT_SERVED},
    "bev_pool_v3": {"bev_pool_v3": _NOT_SERVED, "none_valid_ranks_bev": _OTHER_WORDS},
    "box_iou": {"box_iou_quadri": _NOT_SERVED},
    "boxes_overlap_bev": {
        # Its corners come in any order, and here a box of negative size overlaps nothing.
        "boxes_overlap_bev_bevfusion": "within relative tolerance",
        "boxes_overlap_bev_full": _NOT_SERVED,
        "boxes_overlap_bev_mmcv": _NOT_SERVED,
        "vertex_on_the_edge_of_another_box_boxes_overlap_bev": _NOT_SERVED,
    },
    "deformable_aggregation_grad": {
        "deformable_aggregation_backward_empty_input": _OTHER_WORDS,
        "deformable_aggregation_forward_empty_input": _OTHER_WORDS,
    },
    # Its reference gives NaN for some boxes of size 1e-5. The cases before those pass.
    "diff_iou_rotated": {"diff_rotated_iou_2d": "(?s)min_box_test_case.*NaN is in other places"},
    # Its reference's squared distances overflow float16. We measure in float32.
    "furthest_point_sampling": {"FurthestPointSampleF16": _OTHER_NUMBERS},
    "npu_dynamic_scatter": {
        "dynamic_scatter_empty_tensor": _OTHER_WORDS,
        "dynamic_scatter_invalid_reduce": _OTHER_WORDS,
        "dynamic_scatter_grad_empty_tensor": _NOT_SERVED,
        "dynamic_scatter_grad_max_fp32": _NOT_SERVED,
        "dynamic_scatter_grad_mean_fp32": _NOT_SERVED,
        "dynamic_scatter_grad_sum_fp32": _NOT_SERVED,
    },
    "npu_nms3d": {
        "boxes_shape_invalid": _OTHER_WORDS,
        # Equal scores come in another order. DrivingSDK skips this test on every chip.
        "nms3d_float16": _OTHER_NUMBERS,
    },
    # It wants an error for over 200 boxes, which work here.
    "points_in_box": {"points_in_box_shape_large_boxes": "RuntimeError not raised"},
    "roiaware_pool3d": {
        "max_pts_per_voxel_eq_zero": _OTHER_WORDS,
        "out_size_eq_zero": _OTHER_WORDS,
        "outsize_attr_error": _OTHER_WORDS,
    },
}
