import pytest
import torch

from driving_ops.group_points import QueryAndGroup, furthest_point_sample, gather_points
from driving_ops.group_points._runtime.accelerator.device import device_limits
from driving_ops.group_points.group_points.tiling import tile_grouping
from driving_ops_testing.tiling import assert_launched

pytestmark = pytest.mark.accelerator_only


def train_a_layer(batches, radius):
    xyz = torch.rand(batches, 12, 3, requires_grad=True)
    features = torch.rand(batches, 2, 12, requires_grad=True)
    centres = gather_points(xyz.mT, furthest_point_sample(xyz, 3)).mT
    layer = QueryAndGroup(radius, 4, normalize_xyz=radius is not None, uniform_sample=True)
    layer(xyz, centres, features).sum().backward()


@pytest.mark.parametrize("radius", [0.5, None])
def test_a_training_step_never_waits_for_the_device(log, radius):
    train_a_layer(2, radius)
    assert log.launches
    assert log.synchronisations == []


@pytest.mark.parametrize("radius", [0.5, None])
def test_empty_input_launches_nothing(log, radius):
    train_a_layer(0, radius)
    assert log.launches == []


def test_grouping_launches_its_plan(log):
    features = torch.ones(2, 130, 5)
    gather_points(features, torch.zeros(2, 70, dtype=torch.int32))
    plan = tile_grouping(2, 130, 70, features.dtype, device_limits(features.device))
    assert_launched(log.launches[0], plan.split, SLOTS=plan.tile_rows, CHANNELS=plan.tile_channels)


def test_no_points_are_read_in_bounds_in_every_channel_tile(backend):
    inputs = backend.put(torch.ones(1, 130, 0), torch.zeros(1, 2, dtype=torch.int32))
    assert gather_points(*inputs).isnan().all()
