"""Voxel query, vector pooling and `ingroup_inds`: called by OpenPCDet, and without a checkout."""

from collections import Counter
from importlib import import_module
from types import SimpleNamespace

import inputs
import neighbour_definitions as theirs
import numpy as np
import pytest
import torch
from inputs import counts, given
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from driving_ops.compat.calls import places, vector_pool, voxel_query

CUBE, BALL = MEAN, FIRST = 0, 1


def query_without_pcdet(*arguments):
    rows = voxel_query.voxel_query(*arguments).int()
    return rows.clamp_min(0), rows[:, 0] < 0


OURS = SimpleNamespace(
    query=query_without_pcdet,
    pool=vector_pool.vector_pool,
    three_nn=vector_pool.three_nn_for_vector_pool,
    ingroup_inds=places.places_in_groups,
)


@pytest.fixture(params=["alone", "in OpenPCDet"])
def ops(request):
    if request.param == "alone":
        return OURS
    request.getfixturevalue("openpcdet")
    stack = "pcdet.ops.pointnet2.pointnet2_stack"
    return SimpleNamespace(
        query=import_module(f"{stack}.voxel_query_utils").voxel_query,
        pool=import_module(f"{stack}.pointnet2_utils").vector_pool_with_voxel_query_op,
        three_nn=import_module(f"{stack}.pointnet2_utils").three_nn_for_vector_pool_by_two_step,
        ingroup_inds=import_module("pcdet.ops.ingroup_inds.ingroup_inds_op").ingroup_inds,
    )


@pytest.fixture
def small_blocks(monkeypatch):
    """So that few points take several blocks."""
    for module in (vector_pool.nearby, voxel_query):
        monkeypatch.setattr(module, "block_size", lambda like: 400)


def voxels(points, centres, shape=(2, 4, 9, 11)):
    """Points in unit voxels, in no order, and centres of which some lie outside the grid."""
    table = torch.full(shape, -1, dtype=torch.int32)
    taken = torch.randperm(table.numel())[:points]
    table.view(-1)[taken] = torch.arange(points).int()
    xyz = torch.stack(torch.unravel_index(taken, shape)[:0:-1], 1) + 0.5
    new_xyz = torch.rand(centres, 3) * (torch.tensor(shape[:0:-1]) + 6) - 3
    samples = inputs.indices(shape[0], centres, 1)
    return xyz, new_xyz, torch.cat([samples, new_xyz.flip(1).floor().int()], 1), table


@pytest.mark.parametrize(
    ("ranges", "radius", "nsample"),
    [((1, 2, 3), 2.5, 6), ((4, 4, 4), 1.6, 16), ((0, 1, 7), 99, 3), ((0, 0, 0), 1, 1)],
)
def test_voxel_query(agree, some, ops, small_blocks, ranges, radius, nsample):
    agree(ops.query, theirs.voxel_query, ranges, radius, nsample, *voxels(some(200), 50))


def test_voxel_query_includes_its_radius_and_takes_sizes_as_users_hold_them(agree, some, ops):
    xyz, _, _, table = voxels(300, 0)
    centres = xyz[: some(20)]
    cells = torch.nn.functional.pad(centres.flip(1).long(), (1, 0))
    sizes = np.array([2, 2, 2]), np.float32(2), np.int64(40)
    agree(ops.query, theirs.voxel_query, *sizes, xyz, centres, cells, table.long())


def test_voxel_query_refuses_a_point_or_a_sample_that_is_not_there(ops):
    xyz, centres, cells, table = voxels(9, 2)
    with pytest.raises(IndexError, match="point_indices must be below 8, got 8"):
        ops.query((1, 1, 1), 1, 4, xyz[:8], centres, cells, table)
    cells[1, 0] = -1
    with pytest.raises(IndexError, match="new_coords must not be negative, got -1"):
        ops.query((1, 1, 1), 1, 4, xyz, centres, cells, table)


def stacked(points, centres):
    """Four clouds, of which one has no points and one no centres."""
    sizes = counts(points, 0, 5, points // 2), counts(centres, centres // 4, 0, centres // 2)
    return inputs.cloud(int(sizes[0].sum())), sizes[0], inputs.cloud(int(sizes[1].sum())), sizes[1]


@pytest.mark.parametrize("pooling", [MEAN, FIRST])
@pytest.mark.parametrize(
    ("shape", "nsample", "width", "use_xyz"), [(CUBE, -1, 6, 1), (BALL, 5, 2, 1), (CUBE, 3, 6, 0)]
)
def test_vector_pool(agree, some, ops, small_blocks, pooling, shape, nsample, width, use_xyz):
    xyz, sizes, *centres = stacked(120, some(12))
    settings = 2, 3, 4, 1.7, width, use_xyz, 1, nsample, shape, pooling
    features = inputs.features(6, len(xyz)).T.detach().requires_grad_()
    agree(ops.pool, theirs.vector_pool, xyz, sizes, features, *centres, *settings)


def test_vector_pool_of_no_points(agree, ops):
    clouds = inputs.cloud(0), counts(0), inputs.features(0, 2), inputs.cloud(3), counts(3)
    agree(ops.pool, theirs.vector_pool, *clouds, 2, 2, 2, 1.0, 2, 1, 20, -1, CUBE, MEAN)


def test_a_point_on_the_cubes_far_face_stays_in_its_cell_and_nan_is_in_none(backend, ops):
    xyz = torch.tensor([[-1.0, -1, 1], [torch.nan, 0, 0], [1, 1, 1], [1, 1, 1.001]])
    features = torch.tensor([[1.0], [2], [3], [4]]).half()
    clouds = backend.put([xyz, counts(4), features, xyz[:2] * 0, counts(2)])
    pooled = ops.pool(*clouds, 2, 2, 2, 1.0, 1, True)[0]
    assert pooled.dtype == torch.float16
    assert pooled.tolist() == [[0, 1, 0, 0, 0, 0, 0, 3], [0] * 8]


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        (1, counts(3), r"counts of support_xyz must .* its 4 rows, got \[3\]"),
        (2, torch.ones(4, 3), r"support_features must be \[4, a multiple of 2\], got shape \[4, 3"),
        (3, torch.ones(2, 4), r"new_xyz must be \[N, 3\], got shape \[2, 4\]"),
        (4, counts(1, 1), "as many clouds, got 1 and 2"),
        (5, 0, r"num_grid_z must be at least 1, got \[0, 2, 2\]"),
        (8, torch.nan, "max_neighbour_distance must be positive"),
        (8, 0.0, "max_neighbour_distance must be positive"),
        (14, 2, "pooling_type must be 0 or 1, got 2"),
    ],
)
def test_vector_pool_names_a_bad_argument(place, value, message):
    clouds = inputs.cloud(4), counts(4), torch.ones(4, 2), inputs.cloud(2), counts(2)
    arguments = [*clouds, 2, 2, 2, 1.0, 2, True, 20, -1, CUBE, MEAN]
    arguments[place] = value
    with pytest.raises(ValueError, match=message):
        OURS.pool(*arguments)


@pytest.mark.parametrize(
    ("points", "reach", "nsample", "shape"),
    [(120, 0.4, -1, CUBE), (120, 0.9, 4, BALL), (1300, 4.0, -1, CUBE), (0, 1.0, -1, CUBE)],
    ids=["few neighbours", "the first four", "over a thousand", "no points"],
)
def test_three_nn(agree, some, ops, small_blocks, points, reach, nsample, shape):
    xyz, sizes, centres, centre_sizes = stacked(points, some(3 if points > 1000 else 20))
    cells = centres[:, None] + torch.randn(4, 3)
    call, definition = (
        given(f, reach, nsample, shape, 1, 4, 2.0) for f in (ops.three_nn, theirs.three_nn)
    )
    agree(call, definition, xyz, sizes, centres, cells, centre_sizes)


def test_three_nn_names_a_bad_argument():
    xyz, settings = inputs.cloud(4), (1.0, -1, CUBE, 1, 2, 2.0)
    with pytest.raises(ValueError, match=r"centers must be \[4, 2, 3\], got shape \[3, 2, 3\]"):
        OURS.three_nn(xyz, counts(4), xyz, inputs.cloud(3, 2), counts(4), *settings)
    with pytest.raises(TypeError, match="counts of new_xyz must be int32 or int64"):
        OURS.three_nn(xyz, counts(4), xyz, inputs.cloud(4, 2), counts(4).float(), *settings)


@pytest.mark.parametrize("dtype", [torch.int64, torch.int32])
def test_ingroup_inds(agree, some, ops, dtype):
    def counted(keys):
        seen, places = Counter(), []
        for key in keys.tolist():
            places.append(seen[key])
            seen[key] += 1
        return torch.tensor(places, dtype=dtype)

    keys = (torch.randint(9, (some(400),), dtype=dtype) * 10**8)[::2]
    agree(lambda keys: ops.ingroup_inds(keys).to(dtype), counted, keys)


class LargestResult(TorchDispatchMode):
    bytes = 0

    def __torch_dispatch__(self, op, types, arguments=(), keywords=None):
        result = op(*arguments, **(keywords or {}))
        tensors = [leaf for leaf in tree_leaves(result) if isinstance(leaf, torch.Tensor)]
        self.bytes = max([self.bytes, *(x.untyped_storage().nbytes() for x in tensors)])
        return result


def test_no_tensor_has_a_place_for_each_pair():
    """Here are 200 million pairs of a centre and a point, and 29 million of one and a voxel."""
    xyz, centres = torch.rand(20_000, 3) * 40, torch.rand(10_000, 3) * 40
    sizes, grid = (counts(len(xyz)), counts(len(centres))), voxels(2000, 40_000, (1, 20, 90, 90))
    with LargestResult() as largest:
        OURS.pool(xyz, sizes[0], xyz, centres, sizes[1], 2, 2, 2, 1.0, 3, True)
        OURS.three_nn(xyz, sizes[0], centres, centres[:, None], sizes[1], 1.0, -1, CUBE, 1, 1, 2.0)
        OURS.query((4, 4, 4), 3.0, 16, *grid)
    assert 2**20 < largest.bytes < 2**24
