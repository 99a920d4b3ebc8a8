"""compat beside spconv's real CPU build, which the environment of compat's own tests lacks."""

import os
import subprocess
import sys
from importlib.util import find_spec
from textwrap import dedent

import pytest

from ci.workspace import Package

pytestmark = pytest.mark.skipif(not find_spec("spconv"), reason="spconv has no build for here")

INSTALL = "from driving_ops.compat import install; install()"
WITHOUT_OUR_PACKAGE = "import sys; sys.modules['driving_ops.sparse_conv'] = None"

LAYERS = """
    import {first}, torch
    import spconv.pytorch as spconv
    from torch.nn.functional import conv3d, max_pool3d

    assert spconv.SubMConv3d.__module__.startswith({owner!r})

    torch.manual_seed(0)
    torch.set_num_threads(2)
    cells = torch.nn.functional.pad((torch.rand(34, 34, 34) < 0.5).nonzero().int(), (1, 0))
    features = torch.rand(len(cells), 16, requires_grad=True)

    def check(layer, dense_form):
        sparse = spconv.SparseConvTensor(features, cells, [34] * 3, 1)
        dense = dense_form(sparse.dense()).permute(0, 2, 3, 4, 1)
        for _ in range(5):  # a race does not strike every time
            result = layer(sparse)
            pair = result.features, dense[tuple(result.indices.long().T)]
            torch.testing.assert_close(*pair, atol=1e-4, rtol=1e-4)
            if layer.training:
                grads = [torch.autograd.grad(x.sum(), features, retain_graph=True) for x in pair]
                torch.testing.assert_close(*grads, atol=1e-4, rtol=1e-4)

    for layer in (spconv.SubMConv3d(16, 16, 3), spconv.SparseConv3d(16, 16, 3, 2, 1)):
        weight = layer.weight.permute(0, 4, 1, 2, 3)
        for training in (True, False):
            check(layer.train(training), lambda x: conv3d(x, weight, layer.bias, layer.stride, 1))
    check(spconv.SparseMaxPool3d(2, 2), lambda x: max_pool3d(x, 2))
    assert torch.get_num_threads() == 2
"""


# What both spconv and its stand-in must give.
RESULTS = """
    import torch
    import spconv.pytorch as spconv
    from cumm import tensorview
    from spconv.pytorch.utils import PointToVoxel, gather_features_by_pc_voxel_id
    from spconv.utils import Point2VoxelCPU3d

    torch.manual_seed(0)
    torch.set_num_threads(1)
    points = torch.rand(300, 4) * 6 - 1
    settings = [1, 0.5, 2], [0, -1, 0, 5, 3, 4], 4, 50, 2
    voxelizer = PointToVoxel(*settings)
    voxels, cells, counts, ids = voxelizer.generate_voxel_with_id(points)
    arrays = Point2VoxelCPU3d(*settings).point_to_voxel(tensorview.from_numpy(points.numpy()))
    sites = torch.nn.functional.pad(cells, (1, 0))
    x = spconv.SparseConvTensor(voxels.sum(1).abs(), sites, voxelizer.grid_size, 1)
    halves = x.replace_feature(x.features / 2), spconv.SparseConv3d(4, 4, 3, 1, 1)(x)
    results = [
        [voxels, cells, counts, ids, gather_features_by_pc_voxel_id(x.features, ids, -7)],
        [voxelizer.grid_size, voxelizer.vsize, voxelizer.coors_range],
        [torch.from_numpy(array.numpy()) for array in arrays],
        spconv.functional.sparse_add(*halves).dense(),
        [table()([x, halves[0]]).features for table in (spconv.AddTable, spconv.JoinTable)],
    ]
"""


@pytest.fixture
def python(tmp_path):
    paths = [str(Package("compat").folder / "src"), *sys.path]

    def run(*parts):
        command = [sys.executable, "-c", "\n".join(map(dedent, parts))]
        variables = {**os.environ, "PYTHONPATH": os.pathsep.join(paths)}
        subprocess.run(command, cwd=tmp_path, env=variables, check=True)

    return run


@pytest.mark.parametrize(
    ("before", "first", "owner"),
    [
        ("", "torch", "driving_ops"),
        (WITHOUT_OUR_PACKAGE, "torch", "spconv"),
        # Loaded before torch, spconv's binary runs its loops on its own OpenMP.
        ("import spconv.utils", "spconv.utils", "spconv"),
    ],
    ids=["replaced", "without our package", "imported before install"],
)
def test_two_threads_give_the_right_rows(python, before, first, owner):
    python(before, INSTALL, LAYERS.format(first=first, owner=owner))


def test_the_stand_in_gives_its_results_and_runs_its_pickled_models(python):
    save = """
        model = spconv.SparseSequential(
            spconv.SubMConv3d(4, 5, 3, indice_key="same"),
            spconv.SparseBatchNorm(5),
            spconv.SparseReLU(),
            spconv.SparseMaxPool3d(2, indice_key="pool"),
            spconv.SparseInverseConv3d(5, 3, 2, "pool"),
            spconv.SparseConvTranspose3d(3, 3, 2, 2),
            spconv.SparseConv3d(3, 2, 1),
            spconv.ToDense(),
        )
        torch.save((results, model, model(x)), "theirs.pt")
    """
    load = """
        expected, model, output = torch.load("theirs.pt", weights_only=False)
        torch.testing.assert_close(results, expected)
        assert type(model[0]).__module__ == "driving_ops.sparse_conv"
        model.load_state_dict(model.state_dict())
        torch.testing.assert_close(model(x), output)
    """
    python(RESULTS, save)
    python(INSTALL, RESULTS, load)
