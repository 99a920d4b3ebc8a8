"""mmcv's sparse layers, with no binary, against the pairs that its kernels would list."""

import inputs
import numpy as np
import pytest
import sparse_definitions as theirs
import torch
from mmcv import ops
from mmcv.ops import sparse_ops
from mmcv.ops.sparse_conv import SparseConvolution, SubMConv4d
from sparse_definitions import run

GRID = [5, 6, 7]


@pytest.fixture
def check(agree):
    """Compares a layer from 3 to 4 channels with a convolution over `pairs`."""

    def compare(layer, coors, grid, out_grid, pairs):
        def call(features, weight, bias, coors):
            tensor = ops.SparseConvTensor(features, coors, np.array(grid), 2)
            return run(layer, tensor, weight=weight, bias=bias)

        def expected(features, weight, bias, coors):
            return theirs.convolve(features, weight, *pairs, bias), pairs[0], torch.tensor(out_grid)

        shapes = (len(coors), 3), (*layer.kernel_size, 3, 4), (4,)
        agree(call, expected, *(inputs.features(*shape) for shape in shapes), coors)

    return compare


@pytest.mark.parametrize("kernel", [(3, 3, 3), (1, 3, 5), (2, 3, 4), (3, 5)], ids=str)
def test_submanifold_layers_ignore_stride_and_padding(check, some, kernel):
    grid = GRID[: len(kernel)]
    layer = getattr(ops, f"SubMConv{len(grid)}d")(3, 4, kernel, stride=2, padding=3)
    coors = theirs.sites(some(50), grid)
    check(layer, coors, grid, grid, theirs.submanifold_pairs(coors, grid, kernel))


def test_a_dilated_submanifold_kernel_is_centred(check):
    coors = theirs.sites(90, GRID)
    pairs = theirs.pairs(coors, GRID, [3] * 3, 1, 2, 2, only=coors)
    check(ops.SubMConv3d(3, 4, 3, dilation=2), coors, GRID, GRID, pairs)


@pytest.mark.parametrize(
    ("name", "window", "out_grid"),
    [
        ("SparseConv3d", ((3, 2, 3), (2, 2, 1), (1, 0, 1), (1, 1, 2)), [3, 3, 5]),
        ("SparseConv2d", ((3, 1), 2, 0), [2, 3]),
        ("SparseConvTranspose3d", ((3, 2, 1), (2, 2, 1), (1, 0, 0)), [9, 12, 7]),
        ("SparseConvTranspose2d", ((3, 3), (2, 1), 1, (1, 2)), [9, 6]),  # 8 columns in torch
    ],
)
def test_layers_that_make_new_sites(check, some, name, window, out_grid):
    grid = GRID[: len(out_grid)]
    coors = theirs.sites(some(30), grid)
    pairs = theirs.pairs(coors, out_grid, *window, transposed="Transpose" in name)
    check(getattr(ops, name)(3, 4, *window), coors, grid, out_grid, pairs)


def test_output_padding(check):
    layer = SparseConvolution(2, 3, 4, 3, 2, 1, transposed=True, output_padding=[1, 0])
    coors = theirs.sites(40, [5, 6])
    pairs = theirs.pairs(coors, [10, 11], [3, 3], 2, 1, transposed=True)
    check(layer, coors, [5, 6], [10, 11], pairs)


def test_a_kernel_of_one_cell_keeps_the_sites_whatever_the_stride(check):
    coors = theirs.sites(30, GRID)
    pairs = coors, [(0, row, row) for row in range(30)]
    check(ops.SparseConv3d(3, 4, 1, stride=2), coors, GRID, GRID, pairs)


@pytest.fixture
def check_second(agree):
    """Compares a layer that follows `first`, and has its key, with a convolution over `pairs`."""

    def compare(first, second, coors, grid, rows, pairs):
        def call(features, weight, coors):
            ones = features.new_ones(len(coors), 1)
            tensor = first.to(coors.device)(ops.SparseConvTensor(ones, coors, grid, 2))
            tensor.features = features
            return run(second, tensor, weight=weight)

        def expected(features, weight, coors):
            return theirs.convolve(features, weight, *pairs), coors, torch.tensor(grid)

        weight = inputs.features(*second.kernel_size, 3, 4)
        agree(call, expected, inputs.features(rows, 3), weight, coors)

    return compare


@pytest.mark.parametrize(
    ("name", "window", "out_grid"),
    [
        ("SparseConv3d", ((3, 3, 2), 2, 0), [2, 2, 3]),
        ("SparseConvTranspose2d", ((3, 3), 1, 0, 2), [7, 8]),
    ],
)
def test_inverse_layers(check_second, some, name, window, out_grid):
    grid = GRID[: len(out_grid)]
    first = getattr(ops, name)(1, 1, *window, indice_key="key")
    second = getattr(ops, f"SparseInverseConv{len(grid)}d")(3, 4, window[0], "key", bias=False)
    coors = theirs.sites(some(30), grid)
    between, pairs = theirs.pairs(coors, out_grid, *window, transposed="Transpose" in name)
    check_second(first, second, coors, grid, len(between), (coors, theirs.backwards(pairs)))


@pytest.mark.parametrize(
    ("made", "reused"), [((1, 3, 3), (3, 1, 3)), ((1, 3, 3), (3, 3, 3)), ((3, 1, 1), (1, 1, 3))]
)
def test_a_key_gives_its_pairs_to_another_kernel_as_in_cylinder3d(check_second, made, reused):
    first = ops.SubMConv3d(1, 1, made, indice_key="key")
    second = ops.SubMConv3d(3, 4, reused, bias=False, indice_key="key")
    coors = theirs.sites(150, GRID)
    check_second(first, second, coors, GRID, 150, theirs.submanifold_pairs(coors, GRID, made))


def test_a_key_with_more_taps_than_the_kernel_is_refused():
    layers = [ops.SubMConv3d(1, 1, kernel, indice_key="key") for kernel in (3, (1, 3, 3))]
    tensor = ops.SparseConvTensor(torch.ones(9, 1), theirs.sites(9, GRID), GRID, 2)
    with pytest.raises(ValueError, match=r"kernel_size must have the 27 taps .* \[1, 3, 3\]"):
        ops.SparseSequential(*layers)(tensor)


@pytest.mark.parametrize("out_grid", [[3, 3, 4], [3, 3]], ids=["3d", "2d"])
def test_max_pooling_starts_from_zero(agree, some, out_grid):
    grid, layer = GRID[: len(out_grid)], getattr(ops, f"SparseMaxPool{len(out_grid)}d")(3, 2, 1)
    coors = theirs.sites(some(20), grid)
    pairs = theirs.pairs(coors, out_grid, [3] * len(grid), 2, 1)
    agree(
        lambda *rows: run(layer, ops.SparseConvTensor(*rows, grid, 2)),
        lambda rows, coors: (theirs.max_pool(rows, *pairs), pairs[0], torch.tensor(out_grid)),
        *(inputs.features(len(coors), 4), coors),
    )


def test_a_sequence_and_its_fused_form(backend):
    conv, norm = ops.SparseConv3d(3, 4, 2, 2, bias=False), torch.nn.BatchNorm1d(4, eps=1e-9)
    torch.nn.init.normal_(norm.bias)
    layers = ops.SparseSequential(conv, norm).eval()
    features, coors = torch.randn(40, 3), theirs.sites(40, GRID)
    outputs, pairs = theirs.pairs(coors, [2, 3, 3], [2] * 3, 2, 0)
    expected = torch.zeros(2, 2, 3, 3, 4)
    expected[tuple(outputs.T)] = theirs.convolve(features, conv.weight, outputs, pairs, norm.bias)
    tensor = ops.SparseConvTensor(*backend.put(features, coors), GRID, 2)
    for form in (layers, layers.fused()):
        dense = form.to(tensor.features.device)(tensor).dense()
        torch.testing.assert_close(dense.cpu(), expected.movedim(-1, 1))


def test_the_calls_under_the_layers(backend):
    coors = theirs.sites(30, GRID)
    outputs, pairs = theirs.pairs(coors, [3, 3, 4], [3] * 3, 2, 1)
    leaves = [torch.randn(shape, requires_grad=True) for shape in [(30, 3), (3, 3, 3, 3, 3)]]
    grad = torch.randn(len(outputs), 3)
    convolved = theirs.convolve(*leaves, outputs, pairs)
    pooled = theirs.max_pool(leaves[0], outputs, pairs)
    expected = [convolved, *torch.autograd.grad(convolved, leaves, grad)]
    expected += [pooled, *torch.autograd.grad(pooled, leaves[0], grad)]

    features, filters, grad, coors = backend.put(*leaves, grad, coors)
    _, pairs, counts = sparse_ops.get_indice_pairs(coors, 2, GRID, 3, 2, 1)
    named = {"indice_pairs": pairs, "indice_pair_num": counts}
    found = [
        sparse_ops.indice_conv(features, filters, pairs, counts, len(outputs)),
        *sparse_ops.indice_conv_backward(features, filters, grad, **named),
        maxima := sparse_ops.indice_maxpool(features, **named, num_activate_out=len(outputs)),
        sparse_ops.indice_maxpool_backward(features, maxima, grad, pairs, counts),
    ]
    torch.testing.assert_close(found, expected, check_device=False, check_dtype=False)


def test_four_axes_are_left_to_the_binary():
    tensor = ops.SparseConvTensor(torch.ones(1, 1), torch.zeros(1, 5).int(), [3] * 4, 1)
    with pytest.raises(NotImplementedError, match=r"get_indice_pairs_4d_forward.* compiled mmcv"):
        SubMConv4d(1, 1, 3)(tensor)
