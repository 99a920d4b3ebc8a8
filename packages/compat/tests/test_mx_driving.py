"""`mx_driving`, which is not installed, against what DrivingSDK would give."""

import inspect
import math
from functools import partial

import definitions as theirs
import inputs
import mx_driving as sdk
import pytest
import torch
from inputs import BOUNDS, SHORT_SIZE, SIZE, given

SHAPE = (2, 2, 3, 4, 5)


def test_the_ways_to_import_a_name():
    import mx_driving.preprocess
    from mx_driving._C import unique_voxel
    from mx_driving.modules.voxelization import Voxelization
    from mx_driving.ops.nms3d import npu_nms3d
    from mx_driving.point import npu_furthest_point_sampling, npu_group_points

    assert mx_driving.preprocess.npu_points_in_box is sdk.points_in_box
    assert sdk.npu_points_in_box_all is sdk.points_in_boxes_all
    assert sdk.detection.npu_nms3d_normal is sdk.nms3d_normal
    assert sdk.npu_boxes_overlap_bev is sdk.boxes_overlap_bev
    assert sdk.npu_dynamic_scatter is sdk.dynamic_scatter
    assert npu_furthest_point_sampling is sdk.furthest_point_sampling
    assert (unique_voxel, Voxelization) == (sdk.unique_voxel, sdk.Voxelization)
    assert (npu_nms3d, npu_group_points) == (sdk.nms3d, sdk.group_points)


def test_an_ops_own_module_is_a_module():
    from mx_driving.ops import three_nn
    from mx_driving.perception.fused import bev_pool

    assert inspect.ismodule(three_nn)
    assert (three_nn.three_nn, bev_pool) == (sdk.three_nn, sdk.bev_pool)


@pytest.mark.parametrize(
    "statement",
    [
        "from mx_driving import ball_query",
        "from mx_driving import BEVPoolV3",
        "from mx_driving.point import ball_query",
        "from mx_driving.ops import ball_query",
        "from mx_driving.ops.knn import ball_query",
        "import mx_driving.modules.ball_query",
    ],
)
def test_a_name_that_no_release_has_does_not_import(statement):
    with pytest.raises(ImportError):
        exec(statement)


def test_what_we_lack_imports_and_names_itself_when_used():
    from mx_driving import NmsRotatedDistModel
    from mx_driving.fused import npu_fused_bias_leaky_relu
    from mx_driving.ops.scatter_max import ScatterMaxFunction

    class Layer(NmsRotatedDistModel):
        pass

    for use, name in [
        (Layer, "NmsRotatedDistModel"),
        (ScatterMaxFunction.apply, "ScatterMaxFunction"),
        (ScatterMaxFunction.forward, "ScatterMaxFunction"),
        (npu_fused_bias_leaky_relu, "npu_fused_bias_leaky_relu"),
    ]:
        with pytest.raises(NotImplementedError, match=f"{name}.* mx-driving"):
            use(1, 2)


def test_bev_pool(agree, some):
    features, cells = inputs.features(some(90), 5), inputs.bev_cells(some(90), *SHAPE[:4])
    agree(sdk.bev_pool, theirs.bev_sums, features, cells.float(), *SHAPE[:4])
    agree(
        lambda rows, coords: sdk.bev_pool_v3(None, rows, None, None, coords, SHAPE),
        given(theirs.bev_sums, *SHAPE[:4]),
        *(features, cells),
    )


def test_sizes_from_a_float_tensor(agree):
    rows, sizes = (
        (inputs.features(90, 5), inputs.bev_cells(90, *SHAPE[:4])),
        torch.tensor(SHAPE) + 0.0,
    )
    expected = given(theirs.bev_sums, *SHAPE[:4])
    agree(given(sdk.bev_pool, *sizes[:4]), expected, *rows)
    agree(
        lambda feat, cells: sdk.bev_pool_v3(None, feat, None, None, cells, sizes), expected, *rows
    )


def test_bev_pool_v3_without_depth_reads_the_first_runs_of_any_shape(agree):
    def call(feat, cells):
        return sdk.bev_pool_v3(None, feat, None, cells[:, 0], cells, SHAPE)

    def expected(feat, cells):
        return theirs.bev_sums(feat.flatten()[: 30 * 5].view(30, 5), cells, *SHAPE[:4])

    agree(call, expected, inputs.features(2, 5, 3, 4, 2), inputs.bev_cells(30, *SHAPE[:4]))


def test_bev_pool_stages(some):
    features, cells = inputs.features(some(90), 5), inputs.bev_cells(some(90), *SHAPE[:4])
    cells, grad = (
        cells[cells.unique(dim=0, return_inverse=True)[1].argsort(stable=True)],
        torch.randn(SHAPE),
    )
    rest = cells, *inputs.runs(cells.unique(dim=0, return_inverse=True)[1]), *SHAPE[:4]
    expected = theirs.bev_sums(features, cells, *SHAPE[:4]).movedim(1, 4)
    expected.backward(grad)
    torch.testing.assert_close(sdk._C.npu_bev_pool(features, *rest), expected)
    torch.testing.assert_close(sdk._C.npu_bev_pool_backward(grad, *rest), features.grad)


@pytest.fixture
def ranked(some):
    depth, feat = inputs.features(2, 1, 6, 3, 4), inputs.features(2, 1, 3, 4, 5)
    ranks = [inputs.indices(bound, some(70)) for bound in (depth.numel(), 24, 48)]
    return depth, feat, ranks[0], ranks[1], ranks[2].sort(stable=True).values


def test_bev_pool_v3(agree, ranked):
    agree(sdk.bev_pool_v3, theirs.ranked_sums, *ranked, SHAPE)


def test_bev_pool_v2_casts_what_it_is_given(agree, ranked):
    def call(depth, feat, *ranks):
        lengths, starts = inputs.runs(ranks[2])
        return sdk.bev_pool_v2(depth, feat, *ranks, SHAPE, starts.float(), lengths.float())

    depth, feat, *ranks = ranked
    arguments = depth.double(), feat.double(), *(rank.float() for rank in ranks)
    agree(call, given(theirs.ranked_sums, SHAPE), *arguments)


def test_bev_pool_v2_stages(ranked):
    (depth, feat, *ranks), grad = ranked, torch.randn(SHAPE)
    expected = theirs.ranked_sums(*ranked, SHAPE).movedim(1, 4)
    expected.backward(grad)
    pooled = sdk._C.npu_bev_pool_v2(*ranked, *inputs.runs(ranks[2]), *SHAPE[:4])
    torch.testing.assert_close(pooled, expected)
    by_pixel = [rank[ranks[1].argsort(stable=True)] for rank in ranks]
    rest = *by_pixel, *inputs.runs(by_pixel[1]), *SHAPE[:4]
    actual = sdk._C.npu_bev_pool_v2_backward(grad, depth, feat, *rest)
    torch.testing.assert_close(actual, (depth.grad, feat.grad))


def test_voxel_pooling_train(agree, some):
    def expected(cells, features, grid):
        x, y, z = cells.long().unbind(-1)
        kept = ((cells >= 0) & (cells < grid)).all(-1)
        coords = torch.stack([y[kept], x[kept], 0 * z[kept], kept.nonzero()[:, 0]], 1)
        return theirs.bev_sums(features[kept], coords, 2, 1, 3, 4)[:, :, 0]

    cells, features = inputs.indices(6, 2, some(6), 20, 3) - 1, inputs.features(2, some(6), 20, 5)
    agree(sdk.npu_voxel_pooling_train, expected, cells, features, torch.tensor([4, 3, 2]))


@pytest.mark.parametrize("layout", ["XYZ", "ZYX"])
def test_hard_voxelization_gives_a_count_and_no_gradient(agree, some, layout):
    def expected(points):
        found = theirs.voxels(points, SIZE, BOUNDS, 3, 50, layout.lower())
        return len(found[0]), *found

    points = inputs.cloud(some(900), columns=4).requires_grad_()
    agree(given(sdk.voxelization, SIZE, BOUNDS, 3, 50, True, layout), expected, points)
    agree(sdk.Voxelization(SIZE, BOUNDS, 3, 50, layout=layout), expected, points)
    agree(given(sdk._C.hard_voxelize, SIZE, BOUNDS, 3, 50, layout), expected, points)


def test_dynamic_voxelization_is_z_y_x(agree, some):
    def stage(points):
        coors = points.new_zeros(3, len(points), dtype=torch.int32)
        assert sdk._C.dynamic_voxelization(points, coors, 8, 5, 2, *SIZE, *BOUNDS[:3]) is coors
        return coors

    expected, points = given(theirs.cells, SIZE, BOUNDS, "zyx"), inputs.cloud(some(300))
    agree(given(sdk.voxelization, SIZE, BOUNDS), expected, points)
    agree(stage, expected, points)


def test_a_grid_that_misses_part_of_its_range_is_the_librarys(agree):
    points, cells = inputs.cloud(200), given(theirs.cells, SHORT_SIZE, BOUNDS, "zyx")
    agree(given(sdk.voxelization, SHORT_SIZE, BOUNDS), cells, points)
    agree(
        lambda x: sdk._C.hard_voxelize(x, SHORT_SIZE, BOUNDS, 3, 50, "XYZ")[1:],
        given(theirs.voxels, SHORT_SIZE, BOUNDS, 3, 50, "xyz"),
        points,
    )
    keys = sdk._C.point_to_voxel(points, SHORT_SIZE, BOUNDS, "ZYX")
    assert torch.equal(sdk._C.voxel_to_point(keys, [], [], "ZYX"), cells(points))


def test_the_hard_stage_refuses_a_cap_of_minus_one():
    with pytest.raises(ValueError, match="must be at least 1, got -1 and 50"):
        sdk._C.hard_voxelize(inputs.cloud(4), SIZE, BOUNDS, -1, 50, "XYZ")


def test_dynamic_scatter(agree, some):
    rows = inputs.features(some(90), 4), inputs.indices(4, some(90), 3) - 1
    agree(sdk.dynamic_scatter, lambda *both: theirs.scatter(*both, "max")[:2], *rows)


@pytest.mark.parametrize(("layout", "shifts"), [("XYZ", [19, 8, 0]), ("ZYX", [0, 11, 22])])
def test_keys_are_bits_in_a_float(agree, some, layout, shifts):
    def key_bits(cells):
        outside = ((cells < 0) | (cells >= torch.tensor([2048, 2048, 256]))).any(1)
        minus_one = torch.tensor(-1.0).view(torch.int32)
        return torch.where(outside, minus_one, (cells << torch.tensor(shifts)).sum(1).int())

    def encode(*grid):
        return lambda points: sdk._C.point_to_voxel(points, *grid, layout).view(torch.int32)

    cells = torch.tensor([[2047, 2047, 255], [1, 2, 3], [0, 0, 256], [5, -1, 0]]).int()[: some(4)]
    agree(encode([], []), key_bits, cells)
    agree(encode([], []), lambda _: key_bits(cells), cells.view(torch.float32))
    points = inputs.cloud(some(90))
    agree(
        encode(SIZE, BOUNDS), lambda _: key_bits(theirs.cells(points, SIZE, BOUNDS, "xyz")), points
    )
    assert sdk._C.point_to_voxel(cells, [], [], layout).dtype == torch.float32


def test_a_grid_that_overflows_the_keys_is_refused():
    with pytest.raises(ValueError, match=r"room for .* got \(8, 5, 400\)"):
        sdk._C.point_to_voxel(inputs.cloud(3), [0.5, 1, 0.01], BOUNDS, "XYZ")


@pytest.mark.parametrize("layout", ["XYZ", "ZYX"])
def test_the_stages_make_a_unique_over_rows(agree, some, layout):
    """As the PanoOcc and LMDrive examples use them."""

    def call(cells):
        keys = sdk._C.point_to_voxel(cells, [], [], layout)
        count, distinct, starts, order, first = sdk.unique_voxel(keys)
        return count, sdk._C.voxel_to_point(distinct, [], [], layout), starts, order, first

    def expected(cells):
        distinct, rows = (cells if layout == "XYZ" else cells.flip(1)).unique(
            dim=0, return_inverse=True
        )
        order = rows.argsort(stable=True).int()
        starts = inputs.runs(rows[order])[1]
        return len(distinct), distinct, starts, order, order[starts]

    agree(call, expected, inputs.indices(3, some(60), 3) * 100)


def test_sampling(agree, some):
    xyz = inputs.cloud(some(2), 60)
    agree(sdk.furthest_point_sampling, theirs.sample, xyz, 9)
    distances = theirs.squared_distances(xyz, xyz)
    agree(sdk.furthest_point_sample_with_dist, theirs.sample_by_distances, distances, 9)


def test_searches_and_grouping(agree, some):
    xyz, centres, features = (
        inputs.cloud(2, 30),
        inputs.cloud(2, some(9)),
        inputs.features(2, 4, 30),
    )
    agree(sdk.knn, lambda *search: theirs.nearest(*search)[1].mT, 5, xyz, centres)
    agree(sdk.three_nn, lambda target, source: theirs.nearest(3, source, target), centres, xyz)
    triples, weight = inputs.indices(30, 2, some(9), 3), inputs.features(2, some(9), 3)
    agree(sdk.group_points, theirs.group, features, triples)
    agree(sdk.three_interpolate, theirs.interpolate, features, triples, weight)


def test_points_in_boxes_take_boxes_first_and_differ_in_z_origin(agree, some):
    for points, boxes in [(inputs.cloud(1, 300), inputs.boxes(1, some(5))), inputs.near_faces()]:
        first = partial(theirs.first_box, centred=True, margin=1e-5)
        agree(lambda p, b: sdk.points_in_box(b, p), first, points, boxes)
        agree(lambda p, b: sdk.points_in_boxes_all(b, p), theirs.inside, points, boxes)


def test_a_margin_survives_half_boxes(backend):
    points, boxes = backend.put(*inputs.near_faces())
    assert sdk.points_in_box(boxes.half(), points).tolist() == [[0, 0, -1, -1]]


@pytest.mark.cpu_only
def test_float64_boxes_stay_exact_in_map_coordinates():
    north = 5_400_000.2
    box = torch.tensor([[[0, north, 0, 2, 2, 2, 0]]], dtype=torch.float64)
    points = torch.tensor([[[0, north + 0.9, 0], [0, north - 1.1, 0]]], dtype=torch.float64)
    assert sdk.points_in_box(box, points).tolist() == [[0, -1]]
    squares = torch.tensor([[[0, north + y, 2, 2, 0] for y in (0, 0.1)]], dtype=torch.float64)
    assert sdk.npu_rotated_overlaps(squares, squares)[0, 0, 1].item() == pytest.approx(3.8)


def test_points_in_the_cars_of_a_scan(scans):
    centred = scans.boxes + torch.eye(7)[2] * scans.boxes[:, 5:6] / 2
    found = sdk.npu_points_in_box(centred[None], scans.front[None, :, :3]) >= 0
    expected = theirs.inside(scans.front[:, :3], scans.boxes, margin=1e-5).any(1).sum()
    assert found.sum() == (4983 if scans.name == "real" else expected)


@pytest.mark.parametrize(("flag", "mode"), [(0, "max"), (1, "avg")])
def test_roiaware_pool3d(agree, some, flag, mode):
    scene = inputs.boxes(some(5)), inputs.cloud(900), inputs.features(900, 2), (3, 2, 2), 4
    agree(given(sdk.roiaware_pool3d, flag), given(theirs.roi_cells, mode), *scene)


def test_roipoint_pool3d(agree, some):
    scene = inputs.cloud(2, some(90)), inputs.features(2, some(90), 2), inputs.boxes(2, 9)
    agree(partial(sdk.roipoint_pool3d, 5), given(theirs.roi_points, 5), *scene)
    agree(sdk.RoIPointPool3d(5), given(theirs.roi_points, 5), *scene)


def test_rotated_overlaps(agree, some):
    a, b = (inputs.bev_boxes(1, some(8)).requires_grad_() for _ in range(2))
    agree(sdk.diff_iou_rotated_2d, theirs.differentiable(theirs.bev_pair), a, b, atol=1e-4)
    agree(sdk.box_iou_rotated, theirs.pairwise(theirs.bev_pair), a[0], b[0])
    mirrored = theirs.aligned(theirs.bev_pair, mode="iof", turn=-1)
    agree(given(sdk.box_iou_rotated, "iof", True, False), mirrored, a[0], b[0])


def test_five_columns_turn_the_other_way_than_seven(agree, some):
    solid = inputs.boxes(some(8)), inputs.boxes(6)
    agree(sdk.boxes_iou_bev, theirs.pairwise(theirs.ground_pair), *solid)
    agree(sdk.boxes_overlap_bev, theirs.pairwise(theirs.ground_pair, mode="overlap"), *solid)
    corners = inputs.corner_boxes(some(8)), inputs.corner_boxes(6)
    expected = theirs.pairwise(theirs.corner_pair, mode="overlap", turn=-1)
    agree(sdk.boxes_overlap_bev, expected, *corners)


@pytest.mark.parametrize("trans", [False, True])
def test_batched_overlaps_are_in_degrees(agree, some, trans):
    def expected(form, mode):
        pair = theirs.corner_pair if trans else theirs.bev_pair
        one = form(pair, mode=mode, turn=math.pi / 180)
        return lambda a, b: torch.stack([one(*sample) for sample in zip(a, b, strict=True)])

    make = inputs.corner_boxes if trans else inputs.bev_boxes
    pair = make(2, 2, some(6)) * torch.tensor([1, 1, 1, 1, 60])
    agree(given(sdk.npu_rotated_overlaps, trans), expected(theirs.pairwise, "overlap"), *pair)
    agree(given(sdk.npu_rotated_iou, trans), expected(theirs.pairwise, "iou"), *pair)
    agree(given(sdk.npu_rotated_iou, trans, 1, False, 0, 0), expected(theirs.aligned, "iof"), *pair)


def test_nms(agree, some):
    scored = inputs.boxes(some(40)), torch.rand(some(40))
    agree(given(sdk.nms3d, 0.2), theirs.greedy(theirs.ground_pair, 0.2), *scored)
    agree(given(sdk.nms3d_normal, 0.2), theirs.greedy(theirs.upright_pair, 0.2), *scored)


def test_boxes_of_another_layout_are_refused():
    flat, solid = inputs.bev_boxes(2), inputs.boxes(1, 2)
    for call in (
        lambda: sdk.boxes_iou_bev(flat, flat),
        lambda: sdk.nms3d(flat, torch.rand(2), 0.5),
        lambda: sdk.nms3d_normal(flat, torch.rand(2), 0.5),
        lambda: sdk.npu_rotated_iou(solid, solid),
    ):
        with pytest.raises(ValueError, match=r"must have \d numbers a box"):
            call()


def test_only_nms3d_normal_removes_at_the_threshold_itself():
    boxes = torch.tensor([[0.0, 0, 0, 4, 2, 1, 0], [0, 0, 0, 2, 2, 1, 0], [9, 0, 0, 2, 2, 1, 0]])
    scores = torch.tensor([3.0, 2, 1])
    assert sdk.nms3d(boxes, scores, 0.5).tolist() == [0, 1, 2]
    assert sdk.nms3d_normal(boxes, scores, 0.5).tolist() == [0, 2]
    assert sdk.nms3d_normal(boxes, scores, 0).tolist() == [0]


def test_sigmoid_focal_loss(agree, some):
    logits, target = inputs.features(some(20), 3), torch.randint(4, (some(20),))
    agree(sdk.sigmoid_focal_loss, given(theirs.focal_loss, 2, 0.25, None, "mean"), logits, target)
    expected = theirs.focal_loss(logits, target, 1.5, 0.3, None, "none")
    expected.sum().backward()
    loss, gradient = torch.zeros(2, *logits.shape)
    with torch.no_grad():
        sdk._C.sigmoid_focal_loss(logits, target, torch.zeros(0), loss, 1.5, 0.3)
        sdk._C.sigmoid_focal_loss_backward(logits, target, torch.zeros(0), gradient, 1.5, 0.3)
    torch.testing.assert_close((loss, gradient), (expected, logits.grad))
