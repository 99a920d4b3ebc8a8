"""OpenPCDet's own Python, never built, against what its binaries would give."""

from functools import partial
from importlib import import_module

import definitions as theirs
import inputs
import numpy as np
import pytest
import torch
from inputs import BOUNDS, SIZE, given

GPU_RULE, CPU_RULE = {"centred": True, "margin": 1e-5}, {"centred": True, "margin": 1e-2}


def module(name):
    return pytest.fixture(lambda openpcdet: import_module(f"pcdet.{name}"))


batch = module("ops.pointnet2.pointnet2_batch.pointnet2_utils")
stack = module("ops.pointnet2.pointnet2_stack.pointnet2_utils")
iou3d = module("ops.iou3d_nms.iou3d_nms_utils")
roiaware = module("ops.roiaware_pool3d.roiaware_pool3d_utils")
roipoint = module("ops.roipoint_pool3d.roipoint_pool3d_utils")
pooling = module("ops.bev_pool.bev_pool")
processor = module("datasets.processor.data_processor")


def test_the_argoverse_reader_is_missing_only_once_it_is_used(openpcdet):
    with pytest.raises(NotImplementedError, match=r"Argo2Dataset.*av2"):
        import_module("pcdet.datasets").Argo2Dataset()


def test_an_op_that_we_lack_names_itself(stack):
    with pytest.raises(NotImplementedError, match=r"pointnet2_stack_cuda\.vector_pool_wrapper"):
        stack.pointnet2.vector_pool_wrapper()


def test_voxel_generator(some, processor):
    points = inputs.cloud(some(900), columns=4)
    generator = processor.VoxelGeneratorWrapper(
        vsize_xyz=SIZE,
        coors_range_xyz=np.float32(BOUNDS),
        num_point_features=4,
        max_num_points_per_voxel=3,
        max_num_voxels=50,
    )
    backwards = points.numpy()[::-1]
    expected = [x.numpy() for x in theirs.voxels(points.flip(0), SIZE, BOUNDS, 3, 50, "zyx")]
    torch.testing.assert_close(list(generator.generate(backwards)), expected)


def test_bev_pool(agree, some, pooling):
    rows = inputs.features(some(90), 4), inputs.bev_cells(some(90), 2, 3, 4, 5).float()
    agree(pooling.bev_pool, theirs.bev_sums, *rows, 2, 3, 4, 5)


def test_bev_pool_binary(agree, pooling):
    def through_binary(features, coords, *grid):
        ranks = coords.unique(dim=0, return_inverse=True)[1]
        order = ranks.argsort()
        sorted_rows = features[order], coords[order], ranks[order]
        return pooling.QuickCumsumCuda.apply(*sorted_rows, *grid).movedim(4, 1)

    rows = inputs.features(90, 4), inputs.bev_cells(90, 2, 3, 4, 5)
    agree(through_binary, theirs.bev_sums, *rows, 2, 3, 4, 5)


def test_sampling(agree, some, batch, stack):
    for ops in (batch, stack):
        agree(ops.farthest_point_sample, theirs.sample, inputs.cloud(some(2), 60), 9)


def test_searches(agree, some, batch):
    xyz, centres = inputs.cloud(2, 80), inputs.cloud(2, some(20))
    agree(batch.ball_query, partial(theirs.ball, 0), 1.4, 4, xyz, centres)
    agree(batch.three_nn, lambda target, source: theirs.nearest(3, source, target), centres, xyz)


def test_grouping(agree, some, batch):
    features = inputs.features(2, 4, 30)
    agree(batch.gather_operation, theirs.group, features, inputs.indices(30, 2, some(9)))
    triples, weight = inputs.indices(30, 2, some(9), 3), inputs.features(2, some(9), 3)
    agree(batch.grouping_operation, theirs.group, features, triples)
    agree(batch.three_interpolate, theirs.interpolate, features, triples, weight)


def test_stacked_sampling_counts_from_the_first_cloud(agree, stack):
    def expected(xyz, counts, picks):
        return torch.cat(
            [theirs.sample(xyz[None, :50], 4), theirs.sample(xyz[None, 50:], 7) + 50], 1
        )[0]

    agree(
        stack.stack_farthest_point_sample, expected, inputs.cloud(80), inputs.counts(50, 30), [4, 7]
    )


def test_stacked_ball_query(agree, some, stack):
    def expected(*query):
        indices = theirs.stacked_ball(*query)
        return indices.clamp(min=0), indices[:, 0] < 0

    cloud = inputs.cloud(80), inputs.counts(50, 0, 30)
    centres = inputs.cloud(some(20)), some(inputs.counts(8, 2, 10))
    agree(stack.ball_query, expected, 1.4, 4, *cloud, *centres)


def test_stacked_three_nn_counts_from_the_first_cloud(agree, some, stack):
    def expected(target, target_counts, source, source_counts):
        def apart(xyz, counts):  # a fourth axis keeps the clouds from meeting
            return torch.cat([xyz, 100 * theirs.owners(counts)[:, None]], 1)

        return theirs.nearest(3, apart(source, source_counts), apart(target, target_counts))

    target = inputs.cloud(some(20)), some(inputs.counts(8, 12))
    agree(stack.three_nn, expected, *target, inputs.cloud(80), inputs.counts(50, 30))


def test_stacked_grouping(agree, some, stack):
    features, triples = inputs.features(30, 4), inputs.indices(10, some(9), 3)
    counts = inputs.counts(20, 10), some(inputs.counts(4, 5))
    agree(stack.grouping_operation, theirs.stacked_group, features, counts[0], triples, counts[1])
    agree(
        stack.three_interpolate,
        lambda rows, indices, weight: (rows[indices] * weight.detach()[..., None]).sum(1),
        *(features, triples, inputs.features(some(9), 3)),
    )


def test_points_in_boxes(agree, some, roiaware):
    for points, boxes in [(inputs.cloud(2, 300), inputs.boxes(2, some(5))), inputs.near_faces()]:
        agree(roiaware.points_in_boxes_gpu, partial(theirs.first_box, **GPU_RULE), points, boxes)
        found = roiaware.points_in_boxes_cpu(points[0].numpy(), boxes[0].numpy())
        torch.testing.assert_close(found, theirs.inside(points[0], boxes[0], **CPU_RULE).T.numpy())


@pytest.mark.parametrize("mode", ["max", "avg"])
def test_roiaware_pool3d(agree, some, roiaware, mode):
    layer = partial(roiaware.RoIAwarePool3d((3, 3, 3), 4), pool_method=mode)
    expected = given(theirs.roi_cells, (3, 3, 3), 4, mode, **GPU_RULE)
    for points, boxes in [(inputs.cloud(1, 900), inputs.boxes(1, some(5))), inputs.near_faces()]:
        agree(layer, expected, boxes[0], points[0], inputs.features(points.shape[1], 2))


def test_roipoint_pool3d(agree, some, roipoint):
    def expected(points, features, boxes):
        taller = boxes + torch.tensor([0, 0, 0, 0, 0, 0.5, 0])
        return theirs.roi_points(points, features, taller, 5, **GPU_RULE)

    layer = roipoint.RoIPointPool3d(5, [0, 0, 0.5])
    for points, boxes in [(inputs.cloud(2, some(90)), inputs.boxes(2, 9)), inputs.near_faces()]:
        agree(layer, expected, points, torch.randn_like(points), boxes)


def test_roipoint_pool3d_keeps_the_points_exact_beside_half_features(backend, roipoint):
    point, box = torch.tensor([[[65.2, 0, 1]]]), torch.tensor([[[65.0, 0, 1, 4, 2, 2, 0]]])
    layer = roipoint.RoIPointPool3d(1, [0, 0, 0])
    pooled, _ = layer(*backend.put(point, torch.ones(1, 1, 1).bfloat16(), box))
    assert torch.equal(pooled.cpu()[0, ..., :3], point)


def test_overlaps(agree, some, iou3d):
    a, b = inputs.boxes(2, some(8))
    agree(iou3d.boxes_iou_bev, theirs.pairwise(theirs.ground_pair), a, b[:6])
    agree(iou3d.boxes_iou3d_gpu, theirs.pairwise(theirs.volume_pair), a, b[:6])
    volumes = theirs.aligned(theirs.volume_pair)
    agree(iou3d.paired_boxes_iou3d_gpu, volumes, a, b)
    agree(iou3d.boxes_aligned_iou3d_gpu, lambda *pair: volumes(*pair)[:, None], a, b)


def test_overlaps_on_the_host(some, iou3d):
    a, b = inputs.boxes(2, some(8))
    expected = theirs.pairwise(theirs.ground_pair)(a, b)
    torch.testing.assert_close(iou3d.boxes_bev_iou_cpu(a.numpy(), b.numpy()), expected.numpy())
    out = torch.zeros(len(a), 1)
    iou3d.iou3d_nms_cuda.boxes_aligned_iou_bev_cpu(a, b, out)
    torch.testing.assert_close(out[:, 0], expected.diagonal())


def test_nms(agree, some, iou3d):
    scored = inputs.boxes(some(40)), torch.rand(some(40))
    for call, pair in [
        (iou3d.nms_gpu, theirs.ground_pair),
        (iou3d.nms_normal_gpu, theirs.upright_pair),
    ]:
        agree(lambda *both, call=call: call(*both, 0.2)[0], theirs.greedy(pair, 0.2), *scored)
