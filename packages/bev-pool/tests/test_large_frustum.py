import pytest
import torch

from driving_ops.bev_pool import plan_splat

BEVDET = [0.8, 0.8, 20], [-51.2, -51.2, -10, 51.2, 51.2, 10]


@pytest.mark.accelerator_only
@pytest.mark.full_size
def test_ranks_at_a_model_size_of_more_points_than_float32_can_count(assert_as_on_cpu, model_scans):
    points = model_scans.frustum(32, 88) + torch.arange(9.0).view(9, 1, 1, 1, 1, 1) / 16
    assert points[..., 0].numel() > 2**24
    assert_as_on_cpu(lambda points: plan_splat(points, *BEVDET).ranks(), points)
