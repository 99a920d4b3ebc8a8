import pytest
import torch

from driving_ops.group_points import QueryAndGroup, furthest_point_sample, gather_points

pytestmark = pytest.mark.accelerator_only


@pytest.fixture
def log(backend, request):
    if not backend.interpreted:
        pytest.skip("only an interpreter keeps a log")
    return request.getfixturevalue("device_log")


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
