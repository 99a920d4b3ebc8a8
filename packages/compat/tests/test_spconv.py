"""What `spconv` means, and what its stand-in serves. ci/tests/workspace has the real one."""

import io
import pickle
from importlib import import_module

import numpy as np
import pytest
import torch

from driving_ops import sparse_conv

INSTALL = "from driving_ops.compat import install; install('spconv')\n"


@pytest.fixture
def spconv():
    return import_module("spconv.pytorch")


@pytest.fixture
def build(write):
    """A tiny spconv, with the stubs by which its builds differ."""

    def make(*stubs):
        for package in ("spconv", "spconv/pytorch"):
            write(f"site/{package}/__init__.py", "SubMConv3d = 'theirs'")
        write("site/spconv/tools.py", "")
        names = "indice_conv", "indice_conv_backward", "indice_maxpool", "indice_maxpool_backward"
        calls = "".join(f"{name} = lambda features: 'theirs'\n" for name in names)
        write("site/spconv/pytorch/ops.py", calls + "get_current_stream = lambda: 7")
        for stub in stubs:
            write(f"site/spconv/core_cc/csrc/sparse/all/{stub}.pyi", "")

    return make


@pytest.mark.integration
class TestWhoseItIs:
    def test_a_cpu_build_is_replaced_whole(self, python, build):
        build("ops_cpu3d")
        script = """
import pytest, spconv.pytorch
assert spconv.pytorch.SubMConv3d.__module__ == "driving_ops.sparse_conv"
with pytest.raises(ModuleNotFoundError, match="spconv.tools"):
    import spconv.tools
        """
        python("-c", INSTALL + script)

    @pytest.mark.parametrize(
        ("stubs", "before"),
        [
            (["ops_cpu3d", "ops3d"], ""),
            (["ops_cpu3d"], "import sys; sys.modules['driving_ops.sparse_conv'] = None\n"),
            (["ops_cpu3d"], "import spconv\n"),
        ],
        ids=["a CUDA build", "without our package", "imported before install"],
    )
    def test_it_stays_and_is_mended(self, python, build, stubs, before):
        build(*stubs)
        script = """
from importlib.util import find_spec
import torch
from spconv.pytorch import SubMConv3d, ops
assert SubMConv3d == ops.indice_conv(torch.ones(1, device="meta")) == "theirs"
assert ops.get_current_stream() == 0
assert not find_spec("cumm")
        """
        python("-c", before + INSTALL + script)

    def test_a_child_process_keeps_the_spconv_that_its_parent_had_imported(self, python, build):
        build("ops_cpu3d")
        script = """
import subprocess, sys
subprocess.run([sys.executable, "-c", "import spconv; print(spconv.SubMConv3d)"], check=True)
        """
        assert python("-c", "import spconv\n" + INSTALL + script) == "theirs\n"

    def test_a_build_of_unknown_kind_stays(self, python, build):
        build()
        assert python("-c", INSTALL + "import spconv; print(spconv.SubMConv3d)") == "theirs\n"

    def test_without_either_it_is_absent_so_that_mmdet3d_turns_to_mmcv(self, python):
        script = """
import sys
from importlib.util import find_spec
sys.modules["driving_ops.sparse_conv"] = None
assert not find_spec("spconv") and not find_spec("cumm")
        """
        python("-c", INSTALL + script)

    def test_choosing_imports_nothing_and_passes_over_a_folder_of_that_name(self, python, write):
        write("site/spconv/README.md", "a clone")
        script = """
import sys
from importlib.util import find_spec
before = set(sys.modules)
for name in ("spconv", "cumm"):
    assert "driving_ops" in type(find_spec(name).loader).__module__
assert set(sys.modules) == before and "torch" not in before
        """
        python("-c", INSTALL + script)


def test_it_has_what_openpcdet_asks_of_it(spconv):
    library = import_module("spconv")
    assert float(library.__version__[2:]) >= 2.2
    assert isinstance(library.constants.SPCONV_USE_DIRECT_TABLE, bool)  # which it sets
    layer = spconv.SubMConv3d(1, 1, 3, algo=spconv.ConvAlgo.Native)
    assert type(layer) is sparse_conv.SubMConv3d
    assert isinstance(layer, spconv.conv.SparseConvolution)
    assert not isinstance(spconv.SparseMaxPool3d(2), spconv.conv.SparseConvolution)
    # These would make it take the library for spconv 1.
    assert not hasattr(library, "SparseConvTensor")
    assert not any(hasattr(library.utils, f"VoxelGenerator{end}") for end in ("", "V2"))


def test_mmdet3d_builds_our_layers_and_converts_only_mmcvs_checkpoints():
    from mmcv.cnn import build_conv_layer
    from mmdet3d.models.layers.spconv import IS_SPCONV2_AVAILABLE

    assert IS_SPCONV2_AVAILABLE
    saved, layer = (build_conv_layer({"type": "SubMConv3d"}, 3, 3, 3) for _ in range(2))
    assert type(layer) is sparse_conv.SubMConv3d
    layer.load_state_dict(saved.state_dict())
    assert torch.equal(layer.weight, saved.weight)
    as_mmcv = torch.randn(3, 3, 3, 3, 3)
    layer.load_state_dict({"weight": as_mmcv, "bias": saved.bias})
    assert torch.equal(layer.weight, as_mmcv.movedim(-1, 0))


@pytest.mark.integration
def test_importing_mmdet3d_leaves_our_own_checkpoints_as_they_are(python):
    script = """
import torch
from driving_ops.sparse_conv import SubMConv3d
cubic, usual = SubMConv3d(3, 3, 3).state_dict(), SubMConv3d(4, 16, 3).state_dict()
import mmdet3d.models.layers.spconv
for state in (cubic, usual, dict(usual)):
    layer = SubMConv3d(state["weight"].shape[-1], len(state["bias"]), 3)
    layer.load_state_dict(state)
    assert torch.equal(layer.weight, state["weight"])
    """
    python("-c", "from driving_ops.compat import install; install()\n" + script)


@pytest.mark.parametrize(
    "name",
    ["SubMConv1d", "SparseConv4d", "SparseAvgPool3d", "conv.SubMConv4d", "ops.get_indice_pairs"],
)
def test_what_is_not_served_can_be_imported_and_refuses_to_run(spconv, name):
    *modules, attribute = name.split(".")
    unserved = getattr(import_module(".".join([spconv.__name__, *modules])), attribute)
    with pytest.raises(NotImplementedError, match=f"{name} has no counterpart .* CUDA build"):
        unserved(1, 1, 3)


def test_the_activation_in_a_layer_pickled_under_spconv_loads_without_cumm_if_it_is_none():
    as_pickled = b"\x80\x02ccumm.core_cc.tensorview_bind\nActivation\nq\x00)\x81q\x01K%cb."
    pickle.loads(as_pickled % 0)
    with pytest.raises(NotImplementedError, match="no fused activation, got kind 1"):
        pickle.loads(as_pickled % 1)


# The third is outside, the fourth finds its voxel full, and the last finds no voxel left.
POINTS = [[0.5, 2.5, 1.5], [1.5, 0.5, 0.5], [9, 0, 0], [0.7, 2.1, 1.1], [1.5, 1.5, 1.5]]
GRID = {"vsize_xyz": [1, 1, 1], "coors_range_xyz": [0, 0, 0, 4, 3, 2], "num_point_features": 3}


def test_point_to_voxel(spconv, backend):
    points = backend.put(torch.tensor(POINTS))
    voxelize = spconv.utils.PointToVoxel(**GRID, max_num_voxels=2, max_num_points_per_voxel=1)
    voxels, cells, counts, ids = voxelize.generate_voxel_with_id(points)
    assert voxels[:, 0].tolist() == POINTS[:2]
    assert (cells.tolist(), counts.tolist()) == ([[1, 2, 0], [0, 0, 1]], [1, 1])
    assert (ids.tolist(), voxelize.grid_size) == ([0, 1, -1, 0, -1], [2, 3, 4])
    gathered = spconv.utils.gather_features_by_pc_voxel_id(cells[:, 1], ids, 7)
    assert gathered.tolist() == [2, 0, 7, 2, 7]
    assert [len(result) for result in voxelize.generate_voxel_with_id(points[:0])] == [0] * 4
    with pytest.raises(ValueError, match=r"pc must have shape \[N, 3\], got \[5, 2\]"):
        voxelize(points[:, :2])


def test_the_numpy_voxelizer_works_without_cumm():
    from cumm import tensorview
    from spconv.utils import Point2VoxelCPU3d

    voxelize = Point2VoxelCPU3d(**GRID, max_num_voxels=2, max_num_points_per_voxel=3)
    points = tensorview.from_numpy(np.array(POINTS, np.float32))
    voxels, cells, counts = (result.numpy() for result in voxelize.point_to_voxel(points))
    assert (cells.tolist(), counts.tolist()) == ([[1, 2, 0], [0, 0, 1]], [2, 1])
    np.testing.assert_allclose(voxels[0], [POINTS[0], POINTS[3], [0, 0, 0]])
    padded = voxelize.point_to_voxel_empty_mean(points)[0].numpy()
    np.testing.assert_allclose(padded[0], [POINTS[0], POINTS[3], [0.6, 2.3, 1.3]], rtol=1e-6)


@pytest.fixture
def row(backend):
    """A tensor with these values, by their cells along one axis."""

    def make(values):
        indices = torch.tensor([[0, 0, cell] for cell in values], dtype=torch.int32)
        features = torch.tensor([[value, 1.0] for value in values.values()], requires_grad=True)
        return sparse_conv.SparseConvTensor(*backend.put(features, indices), [1, 4], 1)

    return make


def test_sparse_add(spconv, backend, row):
    first, second = row({3: 1, 0: 2}), row({1: 10, 3: 20})
    total = spconv.functional.sparse_add(first, second)
    assert total.dense()[0, 0, 0].tolist() == [2, 10, 0, 21]
    total.features.square().sum().backward()
    assert second.features.grad[:, 0].tolist() == [20, 42]
    # One operand has every site, so its map still serves.
    layer = spconv.SubMConv2d(2, 2, 3, indice_key="a").to(backend.device)
    total = spconv.functional.sparse_add(row({0: 5}), mapped := layer(first))
    assert (total.indices.tolist(), list(layer(total).indice_dict)) == (
        first.indices.tolist(),
        ["a"],
    )
    torch.testing.assert_close(total.dense(), mapped.dense() + row({0: 5}).dense())
    second.spatial_shape = [1, 5]
    with pytest.raises(ValueError, match="one batch_size and spatial_shape"):
        spconv.functional.sparse_add(first, second)


def test_the_small_modules(spconv, row):
    x = row({3: -1, 0: 2})
    branches = spconv.ConcatTable().add(spconv.SparseReLU()).add(spconv.Identity())
    model = spconv.SparseSequential(branches, spconv.AddTable(), spconv.ToDense())
    torch.save(model, file := io.BytesIO())
    model = torch.load(io.BytesIO(file.getvalue()), weights_only=False)
    assert model(x)[0, 0, 0].tolist() == [4, 0, 0, -1]
    assert spconv.JoinTable()(branches(x)).features.tolist() == [[0, 1, -1, 1], [2, 1, 2, 1]]
    assert spconv.SparseGlobalMaxPool()(x).tolist() == [[2, 1]]
    assert spconv.SparseGlobalAvgPool()(x).tolist() == [[0.5, 1]]
