"""The modules of `mx_driving` that get a stand-in, as its releases up to 26.2 name them."""

_OP_MODULES = """
    assign_score_withk bev_pool bev_pool_v2 bev_pool_v3 border_align box_iou boxes_overlap_bev
    cal_anchors_heading cartesian_to_frenet cylinder_query deform_conv2d diff_iou_rotated
    furthest_point_sampling furthest_point_sampling_with_dist fused_adamw_custom
    fused_bias_leaky_relu geometric_kernel_attention graph_softmax grid_sampler2d_v2
    grid_sampler3d_v1 group_points hungarian_match hypot knn min_area_polygons
    modulated_deform_conv2d multi_scale_deformable_attn nms3d nms3d_normal nms3d_on_sight
    nms_rotated_dist npu_add_relu npu_assign_target_of_single_head npu_batch_matmul
    npu_deformable_aggregation npu_draw_gaussian_to_heatmap npu_dynamic_scatter
    npu_fake_tensor_quant npu_fft_conv1d npu_gaussian npu_index_select npu_max_pool2d
    npu_points_in_box npu_points_in_box_all npu_unique pixel_group radius roi_align_rotated
    roiaware_pool3d roipoint_pool3d rotated_iou rotated_overlaps scatter_add scatter_max
    scatter_mean sigmoid_focal_loss sort_pairs sparse_functional three_interpolate three_nn
    unique_voxel voxel_pooling_train voxelization
"""
_LAYER_MODULES = "roi_point_pool_3d sparse_conv sparse_modules sparse_structure voxelization"
_GROUPS = r"""
    common detection fused point preprocess spconv perception\.fused perception\.point
    perception\.vision
"""
# Autograd Functions and helpers, which only an op's or a layer's own module has.
_INNER_NAMES = """
    AddReluFunction AdsFurthestPointSampling
    AdsFurthestPointSamplingWithDistFunction AdsGroupPoints AdsNms3dNormalFunction
    AdsVoxelPoolingFunction AssignScoreWithkFunction AssignTargetOfSingleHead BEVPool BEVPoolV2
    BEVPoolV3 BacthMatmulFunction BorderAlignFunction BoxIouQuadri BoxIouRotated BoxesOverlapBev
    CalAnchorsHeading CartesianToFrenet CylinderQuery DiffIouRotated
    DrawGaussianToHeatmapFunction DynamicScatterFunction Fsp FusedBiasLeakyReLU GaussianFunction
    GeometricKernelAttentionFunc GraphSoftmax GridSampler2dV2Function GridSamplerFunction
    HungarianMatch Hypot IndexSelectFunction IndiceData Knn MaxPool2d MinAreaPolygonsFunction
    Nms3dFunction Nms3dOnSightFunction NmsRotatedDistFunction PixelGroupFunction
    PointsInBoxAllFunction PointsInBoxFunction Radius RoIAlignRotatedFunction
    RoIAwarePool3dFunction RoipointPool3dFunction ScatterAddFunction ScatterMaxFunction
    ScatterMeanFunction SigmoidFocalLossFunction SortPairs SparseConvFunction
    SparseInverseConvFunction SubMConvFunction SubMConvWithKeyFunction ThreeInterpolateFunction
    ThreeNN UniqueFunction UniqueVoxelFunction allocate_forward_outputs device_name
    generate_map get_conv_output_size get_deconv_output_size get_inverse_conv_output_size
    indice_conv indice_inverse_conv indice_subm_conv indice_subm_conv_with_key
    is_tuple_of nms_rotated_cpu_with_category nms_rotated_cpu_wo_category
    npu_nms3d_on_sight npu_sparse_conv3d npu_sparse_conv3d_grad npu_sparse_inverse_conv3d
    npu_sparse_matmul npu_subm_sparse_conv3d_arch35 npu_subm_sparse_conv3d_grad_arch35
    npu_subm_sparse_conv3d_grad_v2 npu_subm_sparse_conv3d_v3 parse_out_size scatter_nd
    tensor_cache
"""


def any_of(names: str) -> str:
    """A pattern that matches each of the space-separated names."""
    return f"({'|'.join(names.split())})"


_OWN_MODULES = (
    rf"mx_driving\.(ops\.{any_of(_OP_MODULES)}|modules\.{any_of(_LAYER_MODULES)}"
    r"|spconv\.ops\.sparse_(conv|functional|modules|ops|structure))"
)
SPARSE_CONTAINERS = r"mx_driving\.(modules|spconv\.ops)\.sparse_modules"

# The same ops are imported from the top, from the older groups and from their own modules.
WITH_OPS = rf"(mx_driving(\.{any_of(_GROUPS)})?|{_OWN_MODULES})"
STAND_INS = rf"{WITH_OPS}|mx_driving\.(_C|ops|modules|perception|spconv\.ops)"
INNER_NAMES = rf"{_OWN_MODULES}\.{any_of(_INNER_NAMES)}"
