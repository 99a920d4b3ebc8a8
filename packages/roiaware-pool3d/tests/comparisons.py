"""The public calls on the backend under test, and their comparison with the references."""

import torch

from driving_ops.roiaware_pool3d import points_in_boxes_all, points_in_boxes_part, roiaware_pool3d
from driving_ops.roiaware_pool3d.points_in_boxes import reference as membership
from driving_ops.roiaware_pool3d.roiaware_pool3d import reference as pool
from driving_ops_testing.compare import assert_close, assert_identical


def pool_and_gradient(backend, rois, pts, features, *settings, grad=None, **keywords):
    rois, pts, features = backend.put(rois, pts, features.detach().requires_grad_())
    pooled = roiaware_pool3d(rois, pts, features, *settings, **keywords)
    pooled.backward(torch.ones_like(pooled) if grad is None else backend.put(grad))
    return pooled.detach().cpu(), features.grad.cpu()


def check_pooling(backend, rois, pts, features, out_size, *settings, **keywords):
    exact = features.detach().double().requires_grad_()
    expected = pool.roiaware_pool3d(rois, pts, exact, out_size, *settings, **keywords)
    grad = torch.randn(expected.shape).to(features.dtype)
    expected.backward(grad.double())
    actual = pool_and_gradient(
        backend, rois, pts, features, out_size, *settings, grad=grad, **keywords
    )
    assert actual[0].dtype == actual[1].dtype == features.dtype
    assert_close(actual, (expected, exact.grad), terms=16)
    return actual[0]


def part_and_all(backend, points, boxes, z_origin="bottom"):
    inputs = backend.put(points, boxes)
    return [
        call(*inputs, z_origin=z_origin) for call in (points_in_boxes_part, points_in_boxes_all)
    ]


def check_membership(backend, points, boxes, z_origin="bottom"):
    calls = membership.points_in_boxes_part, membership.points_in_boxes_all
    expected = [call(points, boxes, z_origin) for call in calls]
    assert_identical(part_and_all(backend, points, boxes, z_origin), expected)
    return expected[1]
