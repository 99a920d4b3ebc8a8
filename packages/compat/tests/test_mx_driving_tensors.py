"""DrivingSDK's forms of torch's functions, against other ways to the same numbers."""

import itertools
import math

import mx_driving as sdk
import numpy as np
import pytest
import torch
from inputs import features, given
from torch.nn import functional


@pytest.mark.parametrize(("dim", "dtype"), [(0, torch.int32), (-2, torch.int64)])
def test_index_select(agree, some, dim, dtype):
    def picked(rows, dim, index):
        return (index[:, None] == torch.arange(6)).float() @ rows

    index = torch.randint(6, (some(20),), dtype=dtype)
    agree(sdk.npu_index_select, picked, features(3, 6).T.detach().requires_grad_(), dim, index)


def test_index_select_takes_integers(backend):
    rows, index = backend.put([torch.tensor([[1, 2], [3, 2**30 + 1]]).int(), torch.tensor([1, 0])])
    assert sdk.npu_index_select(rows, 0, index).tolist() == [[3, 2**30 + 1], [1, 2]]


def test_index_select_sums_half_gradients_in_float32(backend):
    rows, index = backend.put([torch.ones(1, 2).half().requires_grad_(), torch.zeros(3000).long()])
    sdk.npu_index_select(rows, 0, index).sum().backward()
    assert rows.grad.tolist() == [[3000, 3000]]  # a float16 sum would stop at 2048


@pytest.mark.parametrize(
    ("error", "name", "arguments"),
    [
        (ValueError, "feature", (torch.ones(3), 0, torch.tensor([0]))),
        (ValueError, "dim", (torch.ones(3, 3), 1, torch.tensor([0]))),
        (TypeError, "index", (torch.ones(3, 3), 0, torch.tensor([True]))),
        (IndexError, "index", (torch.ones(3, 3), 0, torch.tensor([3]))),
        (IndexError, "index", (torch.ones(3, 3), 0, torch.tensor([-1]))),
    ],
)
def test_index_select_names_a_bad_argument(error, name, arguments):
    with pytest.raises(error, match=f"{name} must"):
        sdk.npu_index_select(*arguments)


def test_add_relu_leaves_its_inputs(agree, some):
    def call(x, y):
        return sdk.fused.npu_add_relu(x, y), x, y

    def definition(x, y):
        return torch.where(x + y > 0, x + y, 0), x, y

    agree(call, definition, features(some(4), 5), features(some(4), 5))


def test_max_pool(agree, some):
    def definition(x):
        padded = functional.pad(x, (1, 1, 1, 1), value=-math.inf)
        return padded.unfold(2, 3, 2).unfold(3, 3, 2).amax((4, 5))

    agree(given(sdk.npu_max_pool2d, 3, 2, 1), definition, features(some(2), 3, 7, 6))


def test_hypot_broadcasts(agree, some):
    agree(sdk.hypot, torch.hypot, features(some(4), 1, 3), features(5, 1))


def test_hypot_does_not_overflow_in_half(backend):
    result = sdk.hypot(*backend.put([torch.tensor([300.0]).half(), torch.tensor([400.0]).half()]))
    assert (result.dtype, result.item()) == (torch.float16, 500)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.float16, torch.bfloat16])
def test_batch_matmul(agree, some, dtype):
    def definition(matrices, points):
        return (matrices.double() @ points.double()).to(dtype)

    shapes = (some(2), 1, 4, 4), (some(2), 5, 4, 1)
    factors = [torch.randint(-9, 9, shape).to(dtype).requires_grad_() for shape in shapes]
    agree(sdk.npu_batch_matmul, definition, *factors)


def test_batch_matmul_refuses_more_than_one_column():
    with pytest.raises(ValueError, match=r"pts_extend \[..., K, 1\]"):
        sdk.npu_batch_matmul(torch.ones(1, 1, 4, 4), torch.ones(1, 1, 4, 4))


@pytest.mark.parametrize("dtype", [torch.int64, torch.float16])
def test_unique(agree, some, dtype):
    def definition(values):
        return torch.tensor(sorted(set(values.flatten().tolist())), dtype=dtype)

    values = torch.randint(-9, 9, (some(4), 5)).to(dtype)
    agree(sdk.npu_unique, definition, values.requires_grad_(dtype.is_floating_point))


def sampled(maps, grid, padding, aligned):
    """Every pixel, weighted by a tent about the point. The grid lists the last axis first."""
    sizes = torch.tensor(maps.shape[:1:-1])
    places = (grid + 1) / 2 * (sizes - 1) if aligned else (grid + 1) / 2 * sizes - 0.5
    if padding == "border":
        places = places.clamp(min=0).minimum(sizes - 1)
    total = 0
    for pixel in itertools.product(*map(range, maps.shape[2:])):
        weights = (1 - (places - torch.tensor(pixel[::-1])).abs()).relu().prod(-1)
        total = total + torch.einsum("bc,b...->bc...", maps[(..., *pixel)], weights)
    return total


@pytest.mark.parametrize(
    ("name", "sizes", "aligned_by_default"),
    [("grid_sampler2d_v2", (4, 5), False), ("grid_sampler3d_v1", (2, 3, 4), True)],
)
@pytest.mark.parametrize("options", [(), ("zeros", True), ("border", False)])
def test_grid_samplers(agree, some, name, sizes, aligned_by_default, options):
    points = some(3), *range(2, len(sizes) + 1)
    grid = (torch.rand(2, *points, len(sizes)) * 2.6 - 1.3).requires_grad_()
    call = given(getattr(sdk, name), "bilinear", *options)
    definition = given(sampled, *(options or ("zeros", aligned_by_default)))
    agree(call, definition, features(2, 3, *sizes), grid)


@pytest.mark.parametrize("mode", ["bilinear", "nearest"])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
def test_grid_samplers_match_torch_on_pixels_on_edges_and_far_outside(agree, mode, padding):
    places = torch.tensor([-1e6, -1.5, -1, 0, 0.5, 1, 1.5, 9])
    grid = torch.cartesian_prod(places, places, places).view(1, 8, 8, 8, 3).requires_grad_()
    maps = features(1, 2, 1, 3, 5)
    agree(sdk.grid_sampler3d_v1, functional.grid_sample, maps, grid, mode, padding, True, atol=1e-4)


def test_grid_samplers_keep_half_maps_and_send_them_nothing_from_nan(backend):
    grid = torch.tensor([[[[0, 0], [math.nan, 0]]]])
    maps, grid = backend.put([torch.ones(1, 1, 2, 2).half().requires_grad_(), grid])
    read = sdk.grid_sampler2d_v2(maps, grid)
    read.mul_(4).sum().backward()
    assert (read.dtype, maps.grad.flatten().tolist()) == (torch.float16, [1] * 4)
    with pytest.raises(ValueError, match=r"grid must be \[2, 2 sizes, 2\].*got shape \[1, 1, 2, 2"):
        sdk.grid_sampler2d_v2(torch.ones(2, 1, 2, 2), grid)


@pytest.mark.parametrize("mode", ["bilinear", "nearest"])
def test_grid_samplers_give_float32_under_autocast_as_torchs_does(mode):
    pair = torch.randn(1, 2, 3, 3).bfloat16(), torch.rand(1, 4, 4, 2)
    assert sdk.grid_sampler2d_v2(*pair, mode).dtype == torch.bfloat16
    with torch.autocast("cpu"):
        expected = functional.grid_sample(*pair, mode, align_corners=False)
        torch.testing.assert_close(sdk.grid_sampler2d_v2(*pair, mode), expected)


def test_hypot_takes_any_magnitude_and_integers():
    x = torch.tensor([3e19, 3e-24, 0, math.inf])
    torch.testing.assert_close(sdk.hypot(x, x), torch.hypot(x, x), atol=0, rtol=1e-6)
    assert sdk.hypot(torch.tensor(1), torch.tensor(1)).item() == pytest.approx(math.sqrt(2))


def test_max_pool_takes_sizes_as_users_hold_them():
    x = torch.randn(1, 2, 6, 6)
    expected = functional.max_pool2d(x, 3, 2, 1)
    assert sdk.npu_max_pool2d(x, (3, 3), np.int64(2), torch.tensor(1)).equal(expected)


@pytest.mark.integration
def test_grid_samplers_keep_their_gradients_when_compiled(agree):
    compiled = torch.compile(sdk.grid_sampler2d_v2, backend="aot_eager")
    grid = torch.randn(1, 2, 3, 2, requires_grad=True)
    agree(compiled, given(sampled, "zeros", False), features(1, 2, 3, 4), grid)
