import copy
import pickle

import numpy as np
import pytest
import torch
from clouds import on_x_axis

from driving_ops.group_points import (
    GroupAll,
    QueryAndGroup,
    ball_query,
    furthest_point_sample,
    gather_points,
    group_points,
)
from driving_ops.group_points.query_and_group import reference
from driving_ops_testing import memory
from driving_ops_testing.compare import assert_close, assert_identical

ALL_EXTRAS = dict.fromkeys(
    ["return_grouped_xyz", "uniform_sample", "return_unique_cnt", "return_grouped_idx"], True
)


def inputs(batches=2, points=20, centres=3):
    shapes = (batches, points, 3), (batches, centres, 3), (batches, 2, points)
    return [torch.rand(shape, requires_grad=True) for shape in shapes]


def test_small_example(backend):
    layer = QueryAndGroup(
        2, 3, normalize_xyz=True, return_grouped_xyz=True, return_grouped_idx=True
    )
    features = torch.tensor([[[7.0, 8, 9]]])
    result, xyz, indices = layer(*backend.put(on_x_axis(0, 4, 6), on_x_axis(5), features))
    assert result[0, :, 0].tolist() == [[-0.5, 0.5, -0.5], [0, 0, 0], [0, 0, 0], [8, 9, 8]]
    assert xyz[0, :, 0].tolist() == [[4, 6, 4], [0, 0, 0], [0, 0, 0]]
    assert indices.tolist() == [[[1, 2, 1]]]


@pytest.mark.parametrize("options", [(None, 4), (0.6, 4, 0.3)])
def test_channels_follow_the_options(backend, options):
    xyz, centres, features = inputs()
    expected = reference.query_and_group(xyz, centres, features, *options)
    xyz, centres, features = backend.put(xyz, centres, features)
    assert_close(QueryAndGroup(*options)(xyz, centres, features), expected)
    assert_close(QueryAndGroup(*options)(xyz, centres), expected[:, :3])
    assert_close(QueryAndGroup(*options, use_xyz=False)(xyz, centres, features), expected[:, 3:])


def test_features_round_offsets_but_no_coordinates(backend, dtype):
    xyz, centres = backend.put(on_x_axis(5065.2), on_x_axis(5000))
    features = backend.put(torch.ones(1, 1, 1, dtype=dtype, requires_grad=True))
    wider, x = torch.promote_types(dtype, torch.float32), xyz[0, 0, 0].item()
    result = QueryAndGroup(99, 1)(xyz, centres, features)
    assert_identical(result.flatten(), torch.tensor([x - 5000, 0, 0, 1], dtype=dtype))
    assert_identical(torch.autograd.grad(result.sum(), features)[0], torch.ones_like(features))
    result = GroupAll()(xyz, None, features)
    assert_identical(result.flatten(), torch.tensor([x, 0, 0, 1], dtype=wider))
    for layer in (QueryAndGroup(99, 1, use_xyz=False), GroupAll(use_xyz=False)):
        assert layer(xyz, centres, features).dtype == dtype


@pytest.mark.parametrize(
    ("of_features", "joined"), [(torch.float16, torch.float16), (torch.bfloat16, torch.float32)]
)
def test_half_coordinates(backend, of_features, joined):
    xyz, centres, features = backend.put(inputs())
    for layer, expected in ((QueryAndGroup(1, 2), of_features), (GroupAll(), joined)):
        assert layer(xyz.half(), centres.half(), features.to(of_features)).dtype == expected


@pytest.mark.parametrize(
    ("radius", "centre", "members"), [(3.5, 0, [1, 2, 3]), (None, 0, [3, 2, 1, 0]), (1, 50, [0])]
)
def test_uniform_sample(backend, radius, centre, members):
    layer = QueryAndGroup(radius, 60, **ALL_EXTRAS)
    clouds = backend.put(on_x_axis(9, 3, 2, 1), on_x_axis(centre))
    torch.manual_seed(3)
    result, xyz, counts, indices = layer(*clouds)
    assert_identical(counts, torch.tensor([[float(len(members))]]))
    assert indices.dtype == torch.int32
    group = indices.flatten().tolist()
    assert group[: len(members)] == members
    assert set(group[len(members) :]) == set(members)
    assert xyz[0, 0, 0].tolist() == [(9, 3, 2, 1)[index] for index in group]
    assert_identical(result[:, 0], xyz[:, 0] - centre)
    assert len(members) == 1 or not torch.equal(layer(*clouds)[3], indices)
    torch.manual_seed(3)
    assert_identical(layer(*clouds)[3], indices)


def test_uniform_sample_leaves_full_groups_alone(backend):
    clouds = backend.put(on_x_axis(9, 3, 2, 1), on_x_axis(0))
    _, _, counts, indices = QueryAndGroup(5, 3, **ALL_EXTRAS)(*clouds)
    assert (counts.tolist(), indices.tolist()) == ([[3]], [[[1, 2, 3]]])


@pytest.mark.parametrize("radius", [0.5, None])
@pytest.mark.parametrize(("batches", "points", "centres"), [(0, 5, 3), (2, 0, 3), (2, 5, 0)])
def test_empty_input(backend, radius, batches, points, centres):
    leaves = backend.put(inputs(batches, points, centres))
    results = QueryAndGroup(radius, 4, **ALL_EXTRAS)(*leaves)
    shapes = (batches, 5, centres, 4), (batches, 3, centres, 4), (batches, centres)
    indices = torch.zeros(batches, centres, 4, dtype=torch.int32)
    assert_identical(results, [*map(torch.zeros, shapes), indices])
    grads = torch.autograd.grad(results[0].sum(), leaves)
    assert_identical(grads, [torch.zeros_like(leaf) for leaf in leaves])
    assert GroupAll()(*leaves).shape == (batches, 5, 1, points)


def test_group_all(backend):
    xyz, centres, features = backend.put(inputs())
    assert_identical(GroupAll()(xyz, centres, features), reference.group_all(xyz, features))
    assert_identical(GroupAll(use_xyz=False)(xyz, None, features), features[:, :, None])
    assert GroupAll(use_xyz=False)(xyz, None, features).data_ptr() != features.data_ptr()
    for use_xyz in (True, False):
        assert_identical(GroupAll(use_xyz)(xyz, None), xyz.mT[:, :, None])


@pytest.mark.full_size
@pytest.mark.parametrize("layer", [GroupAll(), QueryAndGroup(0.5, 3)])
def test_half_features_under_bfloat16_autocast(backend, layer):
    xyz, centres, features = backend.put(inputs())
    with torch.autocast(backend.device.type, torch.bfloat16):
        result = layer(xyz, centres, features.half())
    assert_identical(result, layer(xyz, centres, features.half()))


@pytest.mark.parametrize(
    ("layer", "text"),
    [
        (GroupAll(use_xyz=False), "GroupAll(use_xyz=False)"),
        (
            QueryAndGroup(np.float32(0.5), torch.tensor(3), normalize_xyz=True),
            "QueryAndGroup(max_radius=0.5, sample_num=3, min_radius=0.0, use_xyz=True, "
            "normalize_xyz=True)",
        ),
    ],
)
def test_modules_copy_and_describe_themselves(backend, layer, text):
    given = backend.put(inputs())
    for twin in (pickle.loads(pickle.dumps(layer)), copy.deepcopy(layer)):
        assert repr(twin) == text
        assert_identical(twin(*given), layer(*given))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_radius": None, "normalize_xyz": True}, "normalize_xyz needs a max_radius"),
        ({"return_unique_cnt": True}, "return_unique_cnt needs uniform_sample"),
        ({"min_radius": 2}, "0 <= min_radius < max_radius"),
        ({"sample_num": 0}, "sample_num must be at least 1"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        QueryAndGroup(**{"max_radius": 1, "sample_num": 2} | options)


def test_bad_inputs():
    xyz, centres, features = inputs()
    with pytest.raises(ValueError, match="features must be a tensor when use_xyz is False"):
        QueryAndGroup(1, 2, use_xyz=False)(xyz, centres)
    for layer in (QueryAndGroup(1, 2), GroupAll()):
        with pytest.raises(ValueError, match=r"features must have shape \[B, C, N\] with N = 20"):
            layer(xyz, centres, features.mT)


@pytest.mark.cpu_only
@pytest.mark.memory
def test_grouped_features_are_written_once():
    xyz, features = torch.rand(1, 1024, 3), torch.rand(1, 253, 1024)
    result_bytes = 256 * 1024 * 64 * 4
    peak = memory.peak_extra_bytes(lambda: QueryAndGroup(0.2, 64)(xyz, xyz, features))
    assert peak < 1.3 * result_bytes


@pytest.mark.integration
@pytest.mark.parametrize(("radius", "points"), [(None, 20), (0.5, 0)])
def test_other_paths_compile(backend, radius, points):
    layer, given = QueryAndGroup(radius, 4, **ALL_EXTRAS), backend.put(inputs(points=points))
    compiled = torch.compile(layer, fullgraph=True, dynamic=True, backend="aot_eager")
    assert_identical(compiled(*given), layer(*given))


@pytest.mark.integration
def test_a_whole_level_compiles_with_numbers_as_arguments(backend):
    def level(xyz, features, radius):
        picks = furthest_point_sample(xyz, xyz.shape[1] // 4)
        centres = gather_points(xyz.mT, picks).mT
        return group_points(features, ball_query(0.0, radius, 3, xyz, centres))

    compiled = torch.compile(level, fullgraph=True, dynamic=True, backend="aot_eager")
    for points, radius in ((20, 0.5), (33, 0.3), (33, 2)):
        given = backend.put(inputs(points=points)[::2])
        assert_identical(compiled(*given, radius), level(*given, radius))
