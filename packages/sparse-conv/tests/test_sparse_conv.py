"""The convolution's values and gradients, against torch's dense one in float64."""

import math

import pytest
import torch
from scenes import column, leaves, map_for, random_sites, window

from driving_ops.sparse_conv import conv_map, sparse_conv, submanifold_map
from driving_ops.sparse_conv.neighbours.reference import Window
from driving_ops.sparse_conv.sparse_conv import reference
from driving_ops_testing.calls import step, with_features_as
from driving_ops_testing.compare import assert_close, assert_identical

SAME = Window.submanifold((3, 3), (1, 1))


def assert_as_dense(backend, coors, shape, sizes, channels, dtype=torch.float32):
    neighbours = map_for(backend.put(coors), shape, sizes, sizes is SAME)
    kernel = (channels[1], *sizes.kernel_size, channels[0])
    inputs = with_features_as(leaves((len(coors), channels[0]), kernel, channels[1:]), dtype)

    def dense(features, weight, bias):
        outputs = neighbours.coors.cpu()
        return reference.sparse_conv(features, weight, coors, shape, sizes, outputs) + bias

    assert_close(
        step(lambda f, w, b: sparse_conv(f, w, neighbours, b), backend.put(inputs)),
        step(dense, with_features_as(inputs, torch.float64)),
        terms=max(len(coors), 9 * max(channels)),
    )


def test_values_along_a_column(backend):
    coors, features = backend.put(column(0, 1, 3), torch.tensor([[1.0], [2.0], [4.0]]))
    weight, bias = backend.put(
        torch.tensor([1.0, 10, 100]).view(1, 3, 1, 1, 1), torch.tensor([0.5])
    )
    result = sparse_conv(features, weight, submanifold_map(coors, 4, (3, 1, 1)), bias)
    assert result.flatten().tolist() == [210.5, 21.5, 40.5]


def test_values_down_and_back(backend):
    coors, features = backend.put(column(1, 2), torch.tensor([[1.0], [10.0]]))
    neighbours = conv_map(coors, (6, 1, 1), 3, 2, 1)
    ones = backend.put(torch.ones(1, 3, 3, 3, 1))
    down = sparse_conv(features, ones, neighbours)
    assert down.flatten().tolist() == [1, 11]
    assert sparse_conv(down, ones, neighbours.inverse()).flatten().tolist() == [12, 11]


def test_a_site_that_no_window_covers(backend):
    neighbours = conv_map(backend.put(column(5)), (6, 3, 3), 3, 2)
    inputs = backend.put(leaves((1, 2), (4, 3, 3, 3, 2), (4,)))
    result, gradients = step(lambda f, w, b: sparse_conv(f, w, neighbours, b), inputs)
    assert result.shape == (0, 4)
    assert_identical(gradients, [torch.zeros_like(tensor) for tensor in inputs])
    weight, bias = backend.put(torch.ones(2, 3, 3, 3, 4), torch.tensor([3.0, 4.0]))
    assert sparse_conv(result, weight, neighbours.inverse(), bias).tolist() == [[3, 4]]


@pytest.mark.parametrize("channels", [(4, 16), (32, 32), (1, 1), (19, 70), (130, 7)], ids=str)
def test_channel_counts(backend, channels):
    assert_as_dense(backend, random_sites(40, (6, 7)), (6, 7), SAME, channels)


@pytest.mark.cpu_only
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_every_shape_of_block(backend, dtype):
    """Each count of pairs up to two blocks, with panels of every width and their remainders."""
    for count, outputs in enumerate([8, 15, 16, 17, 24, 32, 33, 48, 64, 65, 80, 96, 112, 128] * 2):
        coors = random_sites(count + 1, (6, 5), 1)
        assert_as_dense(backend, coors, (6, 5), SAME, (count + 1, outputs), dtype)


@pytest.mark.parametrize(
    "sizes",
    [window(3, 3, 2, 1), window(3, (2, 1, 3), 1, 0, 2), window(3, 2, 2, transposed=True)],
    ids=["strided", "dilated", "transposed"],
)
def test_other_windows(backend, sizes):
    assert_as_dense(backend, random_sites(20, (4, 5, 6)), (4, 5, 6), sizes, (4, 16))


@pytest.mark.full_size
@pytest.mark.parametrize("count", [257, 4700])
def test_many_tiles_and_parts(backend, dtype, count):
    shape = (40, count // 40)
    assert_as_dense(backend, random_sites(count, shape), shape, SAME, (4, 16), dtype)


@pytest.mark.parametrize("submanifold", [False, True])
def test_inverse_is_the_transposed_convolution_at_the_original_sites(backend, submanifold):
    coors, sizes = random_sites(30, (6, 8)), SAME if submanifold else window(2, 3, 2)
    neighbours = map_for(backend.put(coors), (6, 8), sizes, submanifold)
    outputs, inputs = neighbours.coors.cpu(), leaves((len(neighbours.coors), 4), (16, 3, 3, 4))
    assert_close(
        step(lambda f, w: sparse_conv(f, w, neighbours.inverse()), backend.put(inputs)),
        step(
            lambda f, w: reference.inverse_conv(f, w, outputs, neighbours.shape, sizes, coors),
            with_features_as(inputs, torch.float64),
        ),
        terms=144,
    )


@pytest.mark.full_size
@pytest.mark.parametrize("half", [torch.float16, torch.bfloat16], ids=str)
def test_half_types_sum_in_float32(backend, half):
    """Sums of ones would stop at 2,048 and 256 in those types."""
    neighbours = submanifold_map(backend.put(random_sites(8192, (64, 64))), 64, 1)
    ones = [
        torch.ones(shape, dtype=half, requires_grad=True) for shape in [(8192, 4), (16, 1, 1, 4)]
    ]
    features, weight, bias = backend.put(*ones, torch.zeros(16, dtype=half, requires_grad=True))
    sparse_conv(features, weight, neighbours, bias).sum().backward()
    assert weight.grad.unique().tolist() == bias.grad.unique().tolist() == [8192]


@pytest.mark.parametrize(("rows", "inputs", "outputs"), [(0, 4, 16), (5, 0, 16), (5, 4, 0)])
def test_empty(backend, rows, inputs, outputs):
    neighbours = submanifold_map(backend.put(random_sites(rows, (4, 4))), 4, 3)
    given = backend.put(leaves((rows, inputs), (outputs, 3, 3, inputs), (outputs,)))
    result = sparse_conv(*given[:2], neighbours, given[2])
    assert_identical(result, given[2].expand(rows, outputs))
    result.sum().backward()
    expected = *map(torch.zeros_like, given[:2]), torch.full((outputs,), float(rows))
    assert_identical([tensor.grad for tensor in given], expected)


def test_nan_reaches_only_its_neighbours(backend):
    neighbours = submanifold_map(backend.put(column(0, 1, 3)), 4, (3, 1, 1))
    features, ones = backend.put(torch.tensor([[math.nan], [1], [2]]), torch.ones(1, 3, 1, 1, 1))
    assert_identical(
        sparse_conv(features, ones, neighbours), torch.tensor([[math.nan]] * 2 + [[2]])
    )


@pytest.mark.parametrize("learnt", range(3))
def test_one_gradient_alone(backend, learnt):
    neighbours = conv_map(backend.put(random_sites(20, (5, 5))), 5, 3, 2)
    inputs = backend.put(leaves((20, 4), (16, 3, 3, 4), (16,)))

    def call(features, weight, bias):
        return sparse_conv(features, weight, neighbours, bias)

    frozen = [tensor.detach().requires_grad_(at == learnt) for at, tensor in enumerate(inputs)]
    assert_identical(step(call, frozen)[1], step(call, inputs)[1][learnt])


def test_autocast_leaves_float64_alone(backend):
    if backend.kind == "npu":
        pytest.skip("an NPU has no float64")
    neighbours = submanifold_map(backend.put(column(0, 1)), 4, 1)
    inputs = backend.put(with_features_as(leaves((2, 4), (16, 1, 1, 1, 4)), torch.float64))
    with torch.autocast(backend.device.type, torch.bfloat16):
        result = sparse_conv(*inputs, neighbours)
    assert_identical(result, sparse_conv(*inputs, neighbours))


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"features": torch.ones(3, 4)}, ValueError, "each of the map's 2 input sites, got 3"),
        ({"features": torch.ones(2, 5)}, ValueError, "with Cin = 5 as in features"),
        (
            {"features": torch.ones(2, 4).half()},
            TypeError,
            "weight must have the dtype of features",
        ),
        ({"weight": torch.ones(6, 1, 3, 1, 4)}, ValueError, r"shape \[Cout, 3, 1, 1, Cin\]"),
        ({"bias": torch.ones(4)}, ValueError, "with Cout = 6 as in weight"),
        ({"neighbours": torch.ones(2)}, TypeError, "must be a NeighbourMap"),
    ],
)
def test_bad_arguments(backend, change, error, message):
    good = {"features": torch.ones(2, 4), "weight": torch.ones(6, 3, 1, 1, 4)}
    good["neighbours"] = submanifold_map(backend.put(column(0, 1)), 4, (3, 1, 1))
    with pytest.raises(error, match=message):
        sparse_conv(**backend.put(good | change))


@pytest.mark.cpu_only
def test_a_table_that_reads_past_the_features():
    table, features = torch.tensor([[0, 2], [0, 1]], dtype=torch.int32), torch.ones(2, 4)
    ops = torch.ops.driving_ops
    for call in (
        lambda: ops.sparse_conv(features, torch.ones(3, 1, 4), None, table, None),
        lambda: ops.sparse_conv_weight_grad(features, features, table, None),
        lambda: ops.sparse_max_pool(features, table, None),
        lambda: ops.sparse_max_pool_backward(features, features.int(), table),
    ):
        with pytest.raises(IndexError, match="below its 2 input rows, got 2"):
            call()


@pytest.mark.large
def test_features_past_2_to_the_31_elements(backend):
    rows, channels = 2**21 + 2, 1024
    coors = torch.nn.functional.pad(torch.arange(rows)[:, None], (2, 0))
    features = torch.zeros(rows, channels, dtype=torch.bfloat16, device=backend.device)
    features[-2:, -1] = torch.tensor([1, 2])
    neighbours = submanifold_map(backend.put(coors), (1, rows), (1, 3))
    result = sparse_conv(features, features.new_ones(1, 1, 3, channels), neighbours)
    assert result[-4:, 0].tolist() == [0, 1, 3, 3]
