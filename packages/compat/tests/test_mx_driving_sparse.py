"""DrivingSDK's sparse layers against the pairs that its kernels would list."""

import math
from importlib import import_module

import inputs
import mx_driving as sdk
import pytest
import sparse_definitions as theirs
import torch
from mx_driving.modules.sparse_modules import RemoveGrid, ToDense, is_spconv_module
from sparse_definitions import run
from torch import nn

GRID = [5, 6, 7]


@pytest.mark.parametrize("module", ["spconv", "modules.sparse_conv", "spconv.ops.sparse_conv"])
def test_the_ways_to_import_a_layer(module):
    assert import_module(f"mx_driving.{module}").SubMConv3d is sdk.SubMConv3d


@pytest.fixture
def check(agree):
    """Compares a layer from 3 to 4 channels with a convolution over `pairs`."""

    def compare(layer, coors, out_grid, pairs, first=None, rows=None):
        def call(features, weight, bias, coors):
            tensor = sdk.SparseConvTensor(features.new_ones(len(coors), 1), coors, GRID, 2)
            tensor = tensor if first is None else first.to(coors.device)(tensor)
            tensor.features = features
            return run(layer, tensor, weight=weight, bias=bias)

        def expected(features, weight, bias, coors):
            return theirs.convolve(features, weight, *pairs, bias), pairs[0], torch.tensor(out_grid)

        assert layer.weight.shape == (*layer.kernel_size, 3, 4)
        shapes = (len(coors) if rows is None else rows, 3), layer.weight.shape, (4,)
        agree(call, expected, *(inputs.features(*shape) for shape in shapes), coors)

    return compare


@pytest.mark.parametrize("kernel", [1, 3])
def test_submanifold_layers(check, some, kernel):
    coors = theirs.sites(some(90), GRID)
    pairs = theirs.submanifold_pairs(coors, GRID, [kernel] * 3)
    check(sdk.SubMConv3d(3, 4, kernel, mode="spconv"), coors, GRID, pairs)


@pytest.mark.parametrize(
    ("window", "out_grid"),
    [(((3, 1, 3), (2, 1, 2), (1, 0, 0)), [3, 6, 3]), (((1, 1, 1), 1, 1), [7, 8, 9])],
)
def test_layers_that_make_new_sites(check, some, window, out_grid):
    coors = theirs.sites(some(40), GRID)
    check(sdk.SparseConv3d(3, 4, *window), coors, out_grid, theirs.pairs(coors, out_grid, *window))


def test_a_layer_that_makes_new_sites_replaces_its_keys_map(check):
    coors, first = theirs.sites(40, GRID), sdk.SubMConv3d(1, 1, 3, indice_key="key")
    pairs = theirs.pairs(coors, [2, 2, 3], [3] * 3, 2, 0)
    check(sdk.SparseConv3d(3, 4, 3, 2, indice_key="key"), coors, [2, 2, 3], pairs, first)


def test_inverse_layers(check, some):
    coors, first = theirs.sites(some(40), GRID), sdk.SparseConv3d(1, 1, 3, 2, indice_key="key")
    between, pairs = theirs.pairs(coors, [2, 2, 3], [3] * 3, 2, 0)
    layer = sdk.SparseInverseConv3d(3, 4, 3, 2, indice_key="key")
    check(layer, coors, GRID, (coors, theirs.backwards(pairs)), first, len(between))


def test_the_weight_takes_the_dtype_of_the_features(backend):
    features, coors = backend.put(torch.ones(9, 3).half(), theirs.sites(9, GRID))
    layer = sdk.SubMConv3d(3, 4, 3).to(coors.device)
    assert layer(sdk.SparseConvTensor(features, coors, GRID, 2)).features.dtype == torch.half


@pytest.mark.parametrize("mode", ["mmcv", "spconv"])
def test_a_seed_draws_driving_sdks_weights(mode):
    torch.manual_seed(1)
    layer = sdk.SparseConv3d(2, 8, (3, 1, 5), mode=mode)
    torch.manual_seed(1)
    weight, bias = torch.rand(3, 1, 5, 2, 8) * 2 - 1, (torch.rand(8) * 2 - 1) / math.sqrt(30)
    if mode == "mmcv":
        weight = weight / math.sqrt(5 * 2 * 8)
    else:
        weight = weight.view(8, 3, 1, 5, 2).movedim(0, -1) / math.sqrt(30)
    torch.testing.assert_close(dict(layer.state_dict()), {"weight": weight, "bias": bias})


def test_checkpoints_keep_their_layout_once_mmdet3d_converts_spconvs():
    import_module("mmdet3d.models")
    layers, weight = sdk.SparseSequential(sdk.SubMConv3d(3, 3, 3)), torch.randn([3] * 5)
    layers.load_state_dict({"0.weight": weight, "0.bias": torch.zeros(3)})
    assert torch.equal(layers[0].weight, weight)
    assert layers.state_dict()._metadata["0"] == {"version": 1}


def test_a_sequence_and_its_fused_form(backend):
    conv, norm = sdk.SparseConv3d(3, 4, 2, 2), nn.BatchNorm1d(4, eps=0.5)
    for values in (norm.weight, norm.bias, norm.running_mean, norm.running_var):
        nn.init.uniform_(values, 1, 2)
    layers = sdk.SparseSequential(conv, norm, nn.Tanh(), RemoveGrid(), ToDense()).eval()
    features, coors = torch.randn(42, 3), theirs.sites(42, GRID)
    outputs, pairs = theirs.pairs(coors, [2, 3, 3], [2] * 3, 2, 0)
    expected = torch.zeros(2, 2, 3, 3, 4)
    rows = theirs.convolve(features, conv.weight, outputs, pairs, conv.bias)
    expected[tuple(outputs.T)] = norm(rows).tanh()
    tensor = sdk.SparseConvTensor(*backend.put(features, coors), GRID, 2)
    assert tensor.sparity == pytest.approx(0.1)
    assert list(map(is_spconv_module, layers.fused())) == [True, False, True, True]
    for form in (layers, layers.fused()):
        dense = form.to(tensor.features.device)(tensor)
        torch.testing.assert_close(dense.cpu(), expected.movedim(-1, 1))


def test_layers_outlive_point_transformers_changes_to_the_classes(monkeypatch):
    """Its script wraps two Functions' `forward`, and brings a `replace_feature` that drops maps."""
    layers = sdk.SparseSequential(*(sdk.SubMConv3d(3, 3, 3, indice_key="shared") for _ in "12"))
    coors = torch.tensor([[0, 1, 1, 1], [0, 1, 1, 2], [1, 0, 0, 0]], dtype=torch.int32)
    tensor = sdk.SparseConvTensor(torch.randn(3, 3), coors, GRID, 2)
    expected = layers(tensor).features

    def replace_feature(self, feature):
        sites = self.indices, self.spatial_shape, self.batch_size, self.grid
        return sdk.modules.sparse_structure.SparseConvTensor(feature, *sites)

    monkeypatch.setattr(sdk.SparseConvTensor, "replace_feature", replace_feature)
    function = sdk.ops.sparse_functional.SubMConvFunction
    wrapped = torch.amp.custom_fwd(function.forward, device_type="cpu", cast_inputs=torch.float32)
    monkeypatch.setattr(function, "forward", wrapped)
    assert torch.equal(layers(tensor).features, expected)
