"""The layers against torch's dense ones, and the tensor and the container that they work with."""

from collections import OrderedDict

import numpy as np
import pytest
import torch
from networks import UNet, outcome, random_tensor
from scenes import column
from torch import nn
from torch.nn import functional

from driving_ops import sparse_conv as spconv
from driving_ops_testing.compare import assert_close, assert_identical


def as_grid(x):
    """float64 on the CPU, a site at a time."""
    grid = torch.zeros(x.batch_size, x.features.shape[1], *x.spatial_shape, dtype=torch.float64)
    for row, (sample, *cell) in zip(x.features.detach().cpu(), x.indices.tolist(), strict=True):
        grid[(sample, slice(None), *cell)] = row
    return grid


def occupied(x):
    return as_grid(x.replace_feature(torch.ones_like(x.features[:, :1])))


def dense_form(layer, grid, weight, bias=None):
    kind = "conv_transpose" if layer.transposed else "conv"
    weight = weight.movedim(-1, 0 if layer.transposed else 1).contiguous()
    sizes = {"stride": layer.stride, "padding": layer.padding, "dilation": layer.dilation}
    if layer.subm:
        sizes.update(stride=1, padding="same")
    result = getattr(functional, f"{kind}{layer.ndim}d")(grid, weight, bias, **sizes)
    if not layer.transposed:
        return result
    # As in spconv, the cells that dilation would add to the grid are left off.
    spans = zip(layer.kernel_size[::-1], layer.dilation[::-1], strict=True)
    return functional.pad(result, [end for k, step in spans for end in (0, (k - 1) * (1 - step))])


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("SubMConv3d", [(3, 1, 3), 2, 5]),  # its stride and padding count for nothing
        ("SubMConv2d", [3, 1, 0, 2]),
        ("SparseConv3d", [(3, 1, 2), (2, 1, 1), (1, 0, 0)]),
        ("SparseConv2d", [1, 2]),
        ("SparseConvTranspose3d", [2, 2]),
        ("SparseConvTranspose2d", [3, 2, 1, 2]),
    ],
)
def test_a_convolution_is_the_dense_one_at_its_sites(backend, name, sizes):
    layer = getattr(spconv, name)(3, 4, *sizes)
    x = random_tensor(20, (4, 5, 6)[-layer.ndim :], device=backend.device)
    weight, bias = layer.weight.detach().double(), layer.bias.detach().double()
    reached = dense_form(layer, occupied(x), torch.ones_like(weight[:1, ..., :1])) > 0
    sites = occupied(x) if layer.subm else reached.double()
    result = layer.to(backend.device)(x)
    assert_identical(occupied(result), sites)
    assert_close(result.dense(), dense_form(layer, as_grid(x), weight, bias) * sites, terms=27)


def test_pooling_keeps_negative_maxima_and_strides_by_its_kernel(backend):
    features, indices = backend.put(torch.tensor([[-3.0], [-2.0], [-5.0]]), column(0, 1, 3))
    result = spconv.SparseMaxPool3d(2)(spconv.SparseConvTensor(features, indices, [4, 2, 2], 1))
    assert result.dense().flatten().tolist() == [-2, -5]


def test_an_inverse_layer_returns_to_the_original_rows(backend):
    down = spconv.SparseConv3d(1, 1, 3, 2, 1, bias=False, indice_key="down")
    model = spconv.SparseSequential(down, spconv.SparseInverseConv3d(1, 1, 3, "down", bias=False))
    for weight in model.to(backend.device).parameters():
        nn.init.ones_(weight)
    features, indices = backend.put(torch.tensor([[10.0], [1.0]]), column(2, 1))
    result = model(spconv.SparseConvTensor(features, indices, [6, 1, 1], 1))
    assert result.features.flatten().tolist() == [11, 12]
    assert (result.indices.tolist(), result.spatial_shape) == (indices.tolist(), [6, 1, 1])


@pytest.mark.parametrize("kind", [spconv.SubMConv3d, spconv.SparseConv3d])
def test_a_pointwise_layer_reads_its_weight_as_in_by_out(backend, kind):
    layer, x = kind(3, 2, 1), random_tensor(device=backend.device)
    weight = torch.arange(6.0).view(2, 1, 1, 1, 3)
    layer.load_state_dict({"weight": weight, "bias": torch.ones(2)})
    result, features = layer.to(backend.device)(x), x.features.detach().cpu()
    assert_close(result.features, features @ torch.tensor([[0.0, 1], [2, 3], [4, 5]]) + 1, 9)
    assert result.indices is x.indices


@pytest.mark.cpu_only
class TestWhatNoKernelDecides:
    def test_a_pointwise_layer_has_the_dtype_rules_of_the_others(self):
        layer, x = spconv.SubMConv3d(3, 2, 1), random_tensor()
        layer.weight.data = layer.weight.data.half()
        assert layer(x.replace_feature(x.features.half())).features.dtype == torch.float16
        with pytest.raises(TypeError, match="weight must have the dtype of features"):
            layer(x)

    @pytest.mark.parametrize("stride", [1, 2])
    def test_a_pointwise_inverse_layer_returns_to_the_original_rows(self, stride):
        x, down = random_tensor(), spconv.SparseConv3d(3, 3, 1, stride, indice_key="down")
        result = spconv.SparseInverseConv3d(3, 3, 1, "down")(down(x))
        assert (result.indices.tolist(), result.spatial_shape) == (x.indices.tolist(), [4, 5, 6])

    @pytest.mark.parametrize("site", [[-1, 0, 0], [2, 0, 0], [1, -1, 0], [1, 0, 3]], ids=str)
    def test_dense_refuses_a_site_outside_and_a_graph_marks_it(self, site):
        x = spconv.SparseConvTensor(torch.ones(2, 1), torch.tensor([[0, 1, 1], site]), 3, 2)
        with pytest.raises(ValueError, match=rf"indices must .* \[2, 3, 3\], got \[{site[0]}, "):
            x.dense()
        marked = torch.compile(x.dense, fullgraph=True, backend="eager")()
        assert (marked[0, 0, 1, 1], marked.nansum(), marked.isnan().sum()) == (1, 1, 1)

    def test_a_grid_may_come_as_whole_floats(self):
        x, grid = random_tensor(), np.array([4.0, 5.0, 6.0], np.float32)
        for held in (grid, list(grid), torch.tensor(grid), (4.0, 5, 6)):
            assert repr(type(x)(x.features, x.indices, held, 2).spatial_shape) == "[4, 5, 6]"
        with pytest.raises(TypeError, match=r"spatial_shape must be an integer, got 4\.5"):
            type(x)(x.features, x.indices, grid + 0.5, 2)

    def test_output_padding_adds_cells_that_the_kernel_reaches(self):
        x = random_tensor(20, (4, 5))
        layer = spconv.SparseConvTranspose2d(3, 2, 3, 2, 1, bias=False)
        layer.output_padding = [1, 0]
        weight = layer.weight.double().movedim(-1, 0).contiguous()
        expected = functional.conv_transpose2d(as_grid(x), weight, None, 2, 1, (1, 0))
        assert_close(layer(x).dense(), expected, terms=27)

    def test_samples_stay_apart_on_a_grid_past_32_bits(self):
        layer = spconv.SubMConv3d(1, 1, 3, bias=False)
        nn.init.ones_(layer.weight)
        sites = torch.tensor([[0, 5, 5, 5], [1, 5, 5, 6]])
        x = spconv.SparseConvTensor(torch.tensor([[1.0], [10.0]]), sites, [1024, 2048, 2048], 2)
        assert layer(x).features.flatten().tolist() == [1, 10]

    def test_without_sites_every_parameter_gets_a_zero_gradient(self):
        model = spconv.SparseSequential(UNet().stem, nn.Linear(4, 3), UNet().stem)
        for network, channels in [(model, 4), (UNet(), 2)]:
            result, gradients = outcome(network, random_tensor(0))
            assert result.shape == (2, channels, 4, 5, 6)
            assert not any(tensor.any() for tensor in (result, *gradients))

    def test_takes_sizes_and_indices_as_users_hold_them(self):
        x, model = random_tensor(), UNet()
        indices = x.indices.long().T.contiguous().T
        held = spconv.SparseConvTensor(x.features, indices, np.array([4, 5, 6]), torch.tensor(2))
        assert_identical(outcome(model, held), outcome(model, x))
        layer = spconv.SparseConv3d(np.int64(3), 4, np.array([3, 1, 1]), torch.tensor(2))
        assert (layer.kernel_size, layer.stride) == ([3, 1, 1], [2, 2, 2])

    @pytest.mark.parametrize("shape", [(5, 6), (4, 5, 6)])
    def test_dense_and_back(self, shape):
        x = random_tensor(20, shape)
        first, last = x.dense(), x.dense(channels_first=False)
        assert first.is_contiguous()
        assert_identical([first, last], [as_grid(x).float(), as_grid(x).float().movedim(1, -1)])
        again = spconv.SparseConvTensor.from_dense(last)
        assert (len(again.indices), again.spatial_shape) == (20, list(shape))
        assert_identical(again.dense(), first)
        assert_identical(torch.autograd.grad(again.dense(), x.features, first), x.features)

    def test_arithmetic_and_selection_leave_the_tensor_alone(self):
        x = spconv.SubMConv3d(3, 3, 3, indice_key="a")(random_tensor())
        before = x.features.clone()
        assert_identical((before + x + x.minus()).features, before)
        some = x.select_by_index(torch.tensor([4, 2]))
        assert_identical([some.features, some.indices], [before[[4, 2]], x.indices[[4, 2]]])
        assert (list(some.indice_dict), list(x.indice_dict)) == ([], ["a"])
        x.features = 2 * before
        assert_identical(x.shadow_copy().features, 2 * before)

    def test_a_sequence_names_and_indexes_its_modules(self):
        layer, relu = spconv.SubMConv3d(3, 3, 3), nn.ReLU()
        model = spconv.SparseSequential(layer, act=relu)
        model.add(relu)
        assert (len(model), model[0], model[-1], list(model)) == (
            3,
            layer,
            relu,
            [layer, relu, relu],
        )
        assert list(model._modules) == ["0", "act", "2"]
        named = spconv.SparseSequential(OrderedDict(conv=layer))
        assert list(named.state_dict()) == ["conv.weight", "conv.bias"]
        x = random_tensor()
        assert_identical(model(x).features, layer(x).features.relu())
        assert spconv.SparseSequential(relu)(-torch.ones(1)).item() == 0
        with pytest.raises(IndexError, match=r"idx must be in \[-3, 3\), got 3"):
            model[3]

    def test_the_most_sites_are_recorded_on_request(self):
        plain, x = spconv.SparseConv3d(3, 3, 3), random_tensor()
        layer = spconv.SparseConv3d(3, 3, 3, record_voxel_count=True)
        layer.load_state_dict(plain.state_dict())
        most = len(layer(x).indices)
        assert len(layer(random_tensor(1)).indices) < most
        assert layer.state_dict()["max_num_voxels_during_training"].tolist() == [most]
        assert plain.get_max_num_voxels() is None

    @pytest.mark.parametrize(
        ("call", "error", "message"),
        [
            (lambda x: spconv.SubMConv3d(3, 3, 3, groups=3), ValueError, "groups must be 1"),
            (lambda x: spconv.SubMConv3d(3, 3, (3, 3)), ValueError, "kernel_size must have 3"),
            (lambda x: spconv.SubMConv3d(3, 3, 2)(x), ValueError, "kernel_size must be odd"),
            (lambda x: spconv.SparseConv3d(3, 3, 1, 1, 1), ValueError, "padding must be 0"),
            (lambda x: spconv.SparseMaxPool3d(2, 0), ValueError, "stride must be at least 1"),
            (lambda x: spconv.SubMConv3d(3, 3, 3)(x.features), TypeError, "input must be a Spa"),
            (lambda x: spconv.SubMConv3d(4, 3, 1)(x), ValueError, r"features must .* \[N, 4\]"),
            (lambda x: spconv.SubMConv2d(3, 3, 3)(x), ValueError, r"indices must .* \[N, 3\]"),
            (lambda x: x.replace_feature(x.features[:1]).dense(), ValueError, "features .* N = 30"),
            (lambda x: type(x)(x.features, x.indices.float(), 9, 2), TypeError, "indices must be"),
            (lambda x: type(x)(x.features, x.indices, [9, 9], 2), ValueError, "spatial_shape must"),
            (lambda x: type(x).from_dense(x.features), ValueError, "x must have 4 or 5"),
        ],
    )
    def test_bad_arguments_are_named(self, call, error, message):
        with pytest.raises(error, match=message):
            call(random_tensor())
