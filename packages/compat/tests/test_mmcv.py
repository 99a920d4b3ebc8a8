"""mmcv's and mmdet3d's own Python, with no binary, against what the binary would give."""

import math
import pickle
from functools import partial

import definitions as theirs
import inputs
import pytest
import torch
from inputs import BOUNDS, SHORT_SIZE, SIZE, given
from mmcv import ops
from mmcv.ops import diff_iou_rotated
from mmcv.utils import collect_env, ext_loader
from mmdet.models.losses import focal_loss
from mmdet3d.models.data_preprocessors import voxelize as mmdet3d
from mmdet3d.structures import LiDARInstance3DBoxes

BINARY = ext_loader.load_ext("_ext", [])


def test_no_binary_is_installed():
    assert not hasattr(BINARY, "__file__")
    assert collect_env()["MMCV Compiler"] == "n/a"


@pytest.mark.parametrize("function", ["ball_query", "nms_rotated", "nms"])
def test_functions_in_pickles_of_0_1_0_load(function):
    stored = f"cdriving_ops.compat.adapters.mmcv\n{function}\n.".encode()
    assert pickle.loads(stored) is getattr(BINARY if function == "nms" else ops, function)


def test_an_op_that_we_lack_names_itself():
    with pytest.raises(NotImplementedError, match=r"mmcv\._ext\.roi_pool_forward.*compiled mmcv"):
        ops.roi_pool(torch.ones(1, 1, 4, 4), torch.zeros(1, 5), 2)


@pytest.mark.parametrize("voxelization", [ops.voxelization, mmdet3d.voxelization])
@pytest.mark.parametrize("size", [SIZE, SHORT_SIZE])
def test_voxelization(agree, some, voxelization, size):
    points = inputs.cloud(some(900), columns=4)
    hard = given(theirs.voxels, size, BOUNDS, 3, 50, "zyx")
    agree(given(voxelization, size, BOUNDS, 3, 50), hard, points)
    dynamic = given(theirs.cells, size, BOUNDS, "zyx")
    agree(given(voxelization, size, BOUNDS, -1, -1), dynamic, points)


def test_voxelization_module(agree):
    layer = ops.Voxelization(SIZE, BOUNDS, 3, (10, 20)).eval()
    agree(layer, given(theirs.voxels, SIZE, BOUNDS, 3, 20, "zyx"), inputs.cloud(300))


@pytest.mark.parametrize("reduction", ["max", "mean", "sum"])
def test_dynamic_scatter(agree, some, reduction):
    def first(count):
        return lambda features, coors: theirs.scatter(features, coors, reduction)[:count]

    rows = inputs.features(some(90), 4), inputs.indices(4, some(90), 3) - 1
    agree(given(ops.dynamic_scatter, reduction), first(2), *rows)
    agree(given(mmdet3d.dynamic_scatter_3d, reduction, True), first(3), *rows)
    # This one calls the binary, both ways.
    agree(given(mmdet3d._DynamicScatter.apply, reduction), first(2), *rows)
    forward = given(BINARY.dynamic_point_to_voxel_forward, reduction)
    agree(forward, first(4), rows[0].detach(), rows[1])


@pytest.mark.parametrize("layer", [ops.DynamicScatter, mmdet3d.DynamicScatter3D])
@pytest.mark.parametrize("reduction", ["max", "mean"])
def test_dynamic_scatter_of_a_batch(agree, some, layer, reduction):
    samples = torch.arange(some(90))[:, None] // 40
    coors = torch.cat([samples, inputs.indices(4, some(90), 3) - 1], 1)
    agree(
        layer(SIZE, BOUNDS, reduction == "mean"),
        lambda *rows: theirs.scatter(*rows, reduction)[:2],
        *(inputs.features(some(90), 4), coors),
    )


def test_sampling(agree, some):
    xyz = inputs.cloud(some(2), 60)
    agree(ops.furthest_point_sample, theirs.sample, xyz, 9)
    distances = theirs.squared_distances(xyz, xyz)
    agree(ops.furthest_point_sample_with_dist, theirs.sample_by_distances, distances, 9)


def test_points_sampler(agree):
    def expected(xyz, features):
        joint = torch.cat([xyz, features.mT], 2)[:, :30]
        return torch.cat([theirs.sample(joint, 5), theirs.sample(xyz[:, 30:], 7) + 30], 1)

    sampler = ops.PointsSampler([5, 7], ["F-FPS", "D-FPS"], [30, -1])
    agree(sampler, expected, inputs.cloud(2, 70), torch.randn(2, 4, 70))


def test_searches(agree, some):
    xyz, centres = inputs.cloud(2, 80), inputs.cloud(2, some(20))
    agree(ops.ball_query, theirs.ball, 0.5, 1.4, 4, xyz, centres)
    agree(ops.knn, lambda *search: theirs.nearest(*search)[1].mT, 5, xyz, centres)
    agree(ops.three_nn, lambda target, source: theirs.nearest(3, source, target), centres, xyz)


def test_three_nn_keeps_half_precision(backend):
    assert ops.three_nn(*backend.put(*inputs.cloud(2, 1, 9).half()))[0].dtype == torch.float16


@pytest.mark.parametrize("columns", [4, 64])
def test_searches_say_why_they_take_three_columns_only(columns):
    wide, narrow = inputs.cloud(1, 9, columns=columns), inputs.cloud(1, 9)
    for search in (
        lambda: ops.knn(2, wide),
        lambda: ops.knn(2, narrow.mT, wide.mT, True),
        lambda: ops.three_nn(wide, narrow),
        lambda: ops.ball_query(0, 1, 2, narrow, wide),
    ):
        with pytest.raises(
            ValueError, match=rf"3 columns, got shape \[1, 9, {columns}\].* rows of"
        ):
            search()


def test_a_search_of_transposed_arrays_asks_for_tensors():
    with pytest.raises(TypeError, match="xyz must be a torch"):
        ops.knn(2, inputs.cloud(1, 9).mT.numpy(), None, True)


def test_stacked_ball_query_ignores_min_radius(agree, some):
    clouds = inputs.cloud(80), inputs.cloud(some(20))
    agree(
        partial(ops.ball_query, 1.0, 1.4, 4),
        lambda xyz, centres, n, m: theirs.stacked_ball(1.4, 4, xyz, n, centres, m),
        *(*clouds, inputs.counts(50, 0, 30), some(inputs.counts(8, 2, 10))),
    )


def test_grouping(agree, some):
    features = inputs.features(2, 4, 30)
    agree(ops.gather_points, theirs.group, features, inputs.indices(30, 2, some(9)))
    triples, weight = inputs.indices(30, 2, some(9), 3), inputs.features(2, some(9), 3)
    agree(ops.grouping_operation, theirs.group, features, triples)
    agree(ops.three_interpolate, theirs.interpolate, features, triples, weight)


def test_stacked_grouping(agree, some):
    agree(
        ops.grouping_operation,
        lambda features, indices, n, m: theirs.stacked_group(features, n, indices, m),
        *(inputs.features(30, 4), inputs.indices(10, some(9), 3)),
        *(inputs.counts(20, 10), some(inputs.counts(4, 5))),
    )


def test_query_and_group(agree):
    def expected(xyz, centres, features):
        indices = theirs.ball(0, 1.5, 4, xyz, centres)
        offsets = theirs.group(xyz.mT, indices) - centres.mT[..., None]
        return torch.cat([offsets, theirs.group(features, indices)], 1)

    cloud = inputs.cloud(2, 80).requires_grad_(), inputs.cloud(2, 9), inputs.features(2, 4, 80)
    agree(ops.QueryAndGroup(1.5, 4), expected, *cloud)


def test_points_in_boxes(agree, some):
    for scene in [(inputs.cloud(2, 300), inputs.boxes(2, some(5))), inputs.near_faces()]:
        agree(ops.points_in_boxes_part, theirs.first_box, *scene)
        agree(ops.points_in_boxes_all, theirs.inside, *scene)
        agree(ops.points_in_boxes_cpu, theirs.inside, *scene)


def test_points_in_boxes_cpu_takes_integers():
    points, boxes = torch.tensor([[[1, 0, 1], [3, 0, 1]]]), torch.tensor([[[0, 0, 0, 4, 2, 2, 0]]])
    assert ops.points_in_boxes_cpu(points, boxes).tolist() == [[[1], [0]]]


@pytest.mark.parametrize("mode", ["max", "avg"])
def test_roiaware_pool3d(agree, some, mode):
    scene = inputs.boxes(some(5)), inputs.cloud(900), inputs.features(900, 2)
    agree(
        ops.RoIAwarePool3d((3, 2, 2), 4, mode), given(theirs.roi_cells, (3, 2, 2), 4, mode), *scene
    )


def test_roipoint_pool3d(agree, some):
    scene = inputs.cloud(2, some(90)), torch.randn(2, some(90), 2), inputs.boxes(2, 9)
    agree(ops.RoIPointPool3d(5), given(theirs.roi_points, 5), *scene)


def test_roipoint_pool3d_keeps_the_points_exact_beside_half_features(backend):
    point, box = torch.tensor([[[65.2, 0, 1]]]), torch.tensor([[[65.0, 0, 0, 4, 2, 2, 0]]])
    pooled, _ = ops.RoIPointPool3d(1)(*backend.put(point, torch.ones(1, 1, 1).bfloat16(), box))
    assert torch.equal(pooled.cpu()[0, ..., :3], point)


@pytest.mark.parametrize("mode", ["iou", "iof"])
@pytest.mark.parametrize("clockwise", [True, False])
def test_box_iou_rotated(agree, some, mode, clockwise):
    a, b = inputs.bev_boxes(some(8)).requires_grad_(), inputs.bev_boxes(8)
    rule = {"mode": mode, "turn": 1 if clockwise else -1}
    call = partial(ops.box_iou_rotated, mode=mode, clockwise=clockwise)
    agree(call, theirs.pairwise(theirs.bev_pair, **rule), a, b)
    agree(partial(call, aligned=True), theirs.aligned(theirs.bev_pair, **rule), a, b[: len(a)])


@pytest.mark.parametrize(("mode", "offset"), [("iou", 0), ("iof", 1)])
def test_bbox_overlaps(agree, some, mode, offset):
    a, b = inputs.corner_boxes(2, some(8))[..., :4]
    for form in (theirs.pairwise, theirs.aligned):
        call = given(ops.bbox_overlaps, mode, form is theirs.aligned, offset)
        agree(call, form(theirs.corner_pair, mode=mode, offset=offset), a, b)


@pytest.mark.parametrize(("half", "left"), [(torch.float16, 1024), (torch.bfloat16, 128)])
def test_half_corners_are_not_added_in_half(backend, half, left):
    """The first box's centre lies between two values of the half type."""
    boxes = torch.tensor([[left, 0, left + 1, 1], [left, 0, left + 2, 1]], dtype=half)
    boxes = backend.put(boxes)
    assert ops.bbox_overlaps(boxes[:1], boxes[1:]).item() == 0.5
    assert ops.nms(boxes, boxes.new_tensor([2, 1]), 0.4)[1].tolist() == [0]


def test_overlaps_of_3d_boxes(agree, some):
    pair = inputs.boxes(some(8)), inputs.boxes(6)
    agree(ops.boxes_overlap_bev, theirs.pairwise(theirs.ground_pair, mode="overlap"), *pair)
    agree(ops.boxes_iou3d, theirs.pairwise(theirs.volume_pair), *pair)


def test_mmdet3d_boxes_have_z_at_the_bottom(agree):
    def from_bottom(a, b):
        return theirs.volume_pair(*([*box[:2], box[2] + box[5] / 2, *box[3:]] for box in (a, b)))

    def overlaps(a, b):
        return LiDARInstance3DBoxes.overlaps(LiDARInstance3DBoxes(a), LiDARInstance3DBoxes(b))

    agree(overlaps, theirs.pairwise(from_bottom), inputs.boxes(8), inputs.boxes(6))


def test_diff_iou_rotated(agree, some):
    flat = [inputs.bev_boxes(2, some(6)).requires_grad_() for _ in range(2)]
    agree(ops.diff_iou_rotated_2d, theirs.differentiable(theirs.bev_pair), *flat, atol=1e-4)
    solid = [inputs.boxes(2, some(6)).requires_grad_() for _ in range(2)]
    agree(ops.diff_iou_rotated_3d, theirs.differentiable(theirs.volume_pair), *solid, atol=1e-4)


def test_diff_iou_rotated_3d_ignores_velocities(agree):
    def expected(a, b):
        return theirs.differentiable(theirs.volume_pair)(a[..., :7], b[..., :7])

    moving = torch.cat([inputs.boxes(2, 1, 6), torch.randn(2, 1, 6, 2)], 3)
    agree(ops.diff_iou_rotated_3d, expected, *(m.requires_grad_() for m in moving), atol=1e-4)


def intersection(a, b):
    return diff_iou_rotated.oriented_box_intersection_2d(*map(diff_iou_rotated.box2corners, (a, b)))


def test_oriented_box_intersection(agree):
    pair = [inputs.bev_boxes(2, 40).requires_grad_() for _ in range(2)]
    expected = theirs.differentiable(partial(theirs.bev_pair, mode="overlap"))
    agree(lambda a, b: intersection(a, b)[0], expected, *pair, atol=1e-3)


def test_oriented_box_intersection_of_equal_turned_touching_and_distant_boxes():
    square = [5.0, 5, 2, 2, 0]
    others = [square, [5, 5, 2, 2, math.pi / 4], [6, 5, 2, 2, 0], [7, 5, 2, 2, 0], [20, 5, 2, 2, 0]]
    areas, polygons = intersection(torch.tensor([[square] * 5]), torch.tensor([others]))
    assert areas[0].tolist() == pytest.approx([4, 8 * (2**0.5 - 1), 2, 0, 0], abs=1e-4)
    assert polygons[0, 0].tolist() == [[6, 6], [4, 6], [4, 4], [6, 4], [6, 6], *[[0, 0]] * 4]


def test_boxes_of_another_layout_are_refused():
    corners, solid = torch.tensor([[10.0, 10, 14, 12, 0], [12, 10, 16, 12, 0]]), inputs.boxes(2)
    with pytest.raises(ValueError, match=r"7 numbers a box, got shape \[1, 5\].* mmcv 1\.4"):
        BINARY.iou3d_boxes_overlap_bev_forward(corners[:1], corners[1:], torch.zeros(1, 1))
    for call in (
        lambda: ops.box_iou_rotated(solid, solid),
        lambda: ops.diff_iou_rotated_2d(solid[None], solid[None]),
        lambda: ops.nms_rotated(solid, torch.rand(2), 0.5),
    ):
        with pytest.raises(ValueError, match="must have 5 numbers a box"):
            call()


def test_nms3d(agree, some):
    scored = inputs.boxes(some(40)), torch.rand(some(40))
    agree(given(ops.nms3d, 0.2), theirs.greedy(theirs.ground_pair, 0.2), *scored)
    agree(given(ops.nms3d_normal, 0.2), theirs.greedy(theirs.upright_pair, 0.2), *scored)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_deprecated_corner_forms(agree):
    boxes, scores = inputs.corner_boxes(30), torch.rand(30)
    agree(ops.boxes_iou_bev, theirs.pairwise(theirs.corner_pair), boxes[:9], boxes[9:])
    agree(given(ops.nms_bev, 0.2), theirs.greedy(theirs.corner_pair, 0.2), boxes, scores)
    upright = theirs.greedy(theirs.corner_pair, 0.2, turn=0)
    agree(given(ops.nms_normal_bev, 0.2), upright, boxes, scores)


@pytest.mark.parametrize("reduction", ["none", "mean", "sum"])
@pytest.mark.parametrize("weight", [None, torch.tensor([0.5, 1, 3])], ids=["plain", "weighted"])
def test_sigmoid_focal_loss(agree, some, reduction, weight):
    target = torch.arange(some(20)) % 4  # class 3 is the background
    arguments = inputs.features(some(20), 3), target, 1.5, 0.3, weight, reduction
    agree(ops.sigmoid_focal_loss, theirs.focal_loss, *arguments)
    if len(target):  # this one calls the binary, both ways
        agree(ops.focal_loss.SigmoidFocalLossFunction.apply, theirs.focal_loss, *arguments)


def test_the_focal_loss_that_mmdet_takes_on_cuda_equals_the_one_for_cpu(agree):
    def on_cpu(logits, target):
        return focal_loss.py_sigmoid_focal_loss(logits, torch.eye(4)[target, :3])

    agree(focal_loss.sigmoid_focal_loss, on_cpu, inputs.features(20, 3), torch.randint(4, (20,)))


def test_mmdets_focal_loss_takes_minus_one_as_background_on_every_device(agree):
    def expected(logits, target, weight):
        one_hot = (target[:, None] == torch.arange(3)).float()
        return 2 * focal_loss.py_sigmoid_focal_loss(logits, one_hot, weight, 1.5, 0.3, avg_factor=7)

    layer = focal_loss.FocalLoss(gamma=1.5, alpha=0.3, loss_weight=2)
    rows = inputs.features(20, 3), torch.arange(20) % 5 - 1, torch.rand(20)
    agree(partial(layer, avg_factor=7), expected, *rows)


def test_focal_loss_of_extreme_logits_has_a_finite_gradient():
    logits = torch.tensor([[200.0, -200], [-200, 200]], requires_grad=True)
    ops.sigmoid_focal_loss(logits, torch.tensor([0, 0]), 0.5, 0.25, None, "sum").backward()
    torch.testing.assert_close(logits.grad, torch.tensor([[0, 0], [-0.25, 0.75]]))
