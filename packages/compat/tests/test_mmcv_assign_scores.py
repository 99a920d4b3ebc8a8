"""PAConv's op, against what mmcv's CUDA kernel would give."""

from itertools import product

import mx_driving
import pytest
import torch
from inputs import features, given, indices
from mmcv import ops
from mmcv.ops.assign_score_withk import AssignScoreWithK
from mmdet3d.models.layers import PAConv, PAConvCUDA
from torch.autograd.graph import saved_tensors_hooks

CALLS = {
    "mmcv": ops.assign_score_withk,
    "Function": AssignScoreWithK.apply,
    "DrivingSDK": mx_driving.assign_score_withk,
}


def definition(scores, points, centres, knn_idx):
    B, npoint, K = knn_idx.shape
    result = points.new_zeros(B, points.shape[3], npoint, K).double()
    result += 0 * (scores.sum() + points.sum() + centres.sum())  # empty input has gradients too
    for b, n, k in product(range(B), range(npoint), range(K)):
        if 0 <= knn_idx[b, n, k] < points.shape[1]:
            offsets = points[b, knn_idx[b, n, k]].double() - centres[b, knn_idx[b, n, 0]]
            result[b, :, n, k] = scores[b, n, k].double() @ offsets
    return result.to(points.dtype)


def arguments(B=2, N=6, npoint=3, K=4, M=3, C=5):
    tables = features(B, N, M, C), features(B, N, M, C)
    return [features(B, npoint, K, M), *tables, indices(N, B, npoint, K).long()]


@pytest.mark.parametrize(
    ("call", "aggregate"), list(zip(CALLS, ["sum", "avg", "max"], strict=True))
)
def test_every_form_and_mode_sums(agree, call, aggregate):
    agree(given(CALLS[call], aggregate), definition, *arguments())


@pytest.mark.parametrize("axis", ["B", "npoint", "K", "M", "C"])
def test_an_empty_axis(agree, axis):
    agree(ops.assign_score_withk, definition, *arguments(**{axis: 0}))


def test_a_neighbour_outside_the_cloud_gives_zero(agree):
    *tensors, knn_idx = arguments()
    knn_idx[0, 0, 1], knn_idx[1, 0, 2], knn_idx[0, 1], knn_idx[1, 1, 3] = 6, -1, -1, 2**62
    agree(ops.assign_score_withk, definition, *tensors, knn_idx)


@pytest.mark.parametrize("dtype", [torch.half, torch.bfloat16])
def test_strided_half_features_beside_float_scores(agree, dtype):
    scores, *tables, knn_idx = arguments(M=5)
    tables = [table.detach().to(dtype).mT for table in tables]
    agree(ops.assign_score_withk, definition, scores, *tables, knn_idx.int(), atol=1e-2)


def test_what_a_point_shares_with_its_centre_cancels_over_many_kernels(agree):
    scores, points, centres, knn_idx = (tensor.detach() for tensor in arguments(M=1000))
    shifted = scores.abs(), points + 10, centres + 10
    agree(ops.assign_score_withk, definition, *shifted, knn_idx, atol=1e-3)


def test_backward_keeps_no_product_of_neighbours_kernels_and_channels():
    tensors, sizes = arguments(N=8, npoint=8, K=16, M=8, C=32), []
    with saved_tensors_hooks(lambda saved: sizes.append(saved.numel()), lambda saved: saved):
        ops.assign_score_withk(*tensors)
    assert max(sizes) == tensors[1].numel()


def test_mmdet3ds_layer_equals_its_form_that_needs_no_op(backend):
    plain, fused = (
        layer(4, 6, 3, norm_cfg=None).to(backend.device) for layer in (PAConv, PAConvCUDA)
    )
    fused.scorenet, fused.weight_bank = plain.scorenet, plain.weight_bank
    cloud, xyz, groups = backend.put(
        torch.randn(2, 4, 9), torch.randn(2, 3, 5, 7), indices(9, 2, 5, 7)
    )
    expected = plain((ops.grouping_operation(cloud, groups), xyz))[0]
    torch.testing.assert_close(
        fused((cloud, xyz, groups.long()))[0], expected, atol=1e-4, rtol=1e-4
    )


@pytest.mark.parametrize(
    ("place", "value", "error", "message"),
    [
        (0, torch.ones(2, 3, 4), ValueError, r"scores must be \[B, npoint, K, M\], got"),
        (1, torch.ones(2, 6, 2, 5), ValueError, r"point_features must be \[2, N, 3, C\], got"),
        (2, torch.ones(2, 7, 3, 5), ValueError, r"center_features must be \[2, 6, 3, 5\], got"),
        (3, indices(6, 2, 3, 5), ValueError, r"knn_idx must be \[2, 3, 4\], got"),
        (3, torch.ones(2, 3, 4), TypeError, "knn_idx must be int32 or int64"),
        (3, torch.arange(6, 2, -1).expand(2, 3, 4), IndexError, "knn_idx must .* centre .* got 6"),
        (4, "mean", ValueError, "aggregate must be .* got 'mean'"),
    ],
)
def test_bad_input(place, value, error, message):
    tensors = [*arguments(), "sum"]
    tensors[place] = value
    with pytest.raises(error, match=message):
        ops.assign_score_withk(*tensors)
