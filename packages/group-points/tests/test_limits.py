"""Sizes at both extremes: results that cannot fit, and traced graphs given no points."""

import pytest
import torch

from driving_ops.group_points import QueryAndGroup, ball_query, furthest_point_sample, knn
from driving_ops_testing.compare import assert_identical


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("sample_num", lambda xyz: ball_query(0, 1, 10**9, xyz, xyz)),
        ("sample_num", lambda xyz: QueryAndGroup(1, 10**9)(xyz, xyz)),
        ("k", lambda xyz: knn(10**9, xyz)),
        ("num_points", lambda xyz: furthest_point_sample(xyz, 10**9)),
    ],
)
def test_a_result_that_cannot_fit_names_its_argument(backend, name, call):
    with pytest.raises(ValueError, match=rf"^{name} must .* got shape .*1000000000"):
        call(backend.put(torch.rand(5000, 2, 3)))


def exported(layer, xyz, centres, features):
    points = torch.export.Dim("points", min=0)
    sizes = {1: points}, None, {2: points}
    return torch.export.export(layer, (xyz, centres, features), dynamic_shapes=sizes).module()


def compiled(layer, *example):
    torch.compiler.reset()
    model = torch.compile(layer, fullgraph=True, dynamic=True, backend="aot_eager")
    model(*example)
    return model


@pytest.mark.integration
@pytest.mark.parametrize("radius", [0.5, None])
@pytest.mark.parametrize("trace", [exported, compiled])
def test_a_traced_layer_takes_a_cloud_without_points(backend, trace, radius):
    layer = QueryAndGroup(radius, 4, return_grouped_xyz=True)
    xyz, centres, features = backend.put(
        torch.rand(2, 9, 3), torch.rand(2, 5, 3), torch.rand(2, 6, 9)
    )
    model = trace(layer, xyz, centres, features)
    assert_identical(model(xyz, centres, features), layer(xyz, centres, features))
    results = model(xyz[:, :0], centres, features[:, :, :0])
    assert_identical(results, (torch.zeros(2, 9, 5, 4), torch.zeros(2, 3, 5, 4)))
