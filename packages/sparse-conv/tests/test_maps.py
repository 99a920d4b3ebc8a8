"""Which sites a map has and joins. A convolution with one weight a tap shows its pairs."""

import math
from itertools import product

import numpy as np
import pytest
import torch
from scenes import column, map_for, random_sites, window

from driving_ops.sparse_conv import NeighbourMap, conv_map, sparse_conv, submanifold_map
from driving_ops.sparse_conv.neighbours.reference import Window, output_sites
from driving_ops_testing.compare import assert_identical


def rows_read(neighbours, inputs, kernel_size):
    """`[outputs, taps]`: the input row under each tap, or -1."""
    device, taps = neighbours.coors.device, math.prod(kernel_size)
    # Two small digits, which a GPU's reduced precisions hold exactly.
    numbers = torch.arange(1, inputs + 1, device=device)
    weight = torch.eye(taps, device=device).view(taps, *kernel_size, 1)
    high, low = (
        sparse_conv(digit[:, None].float(), weight, neighbours).long()
        for digit in (numbers // 256, numbers % 256)
    )
    return high * 256 + low - 1


def pairs_by_definition(coors, shape, sizes):
    """{output site: {tap: input row}}, in Python's unbounded integers."""
    found = {}
    for row, (sample, *cell) in enumerate(coors.tolist()):
        for tap, offsets in enumerate(product(*map(range, sizes.kernel_size))):
            output = []
            for axis, offset in enumerate(offsets):
                shift = offset * sizes.dilation[axis] - sizes.padding[axis]
                if sizes.transposed:
                    output.append(cell[axis] * sizes.stride[axis] + shift)
                else:
                    place, remainder = divmod(cell[axis] - shift, sizes.stride[axis])
                    output.append(-1 if remainder else place)
            if all(0 <= place < cells for place, cells in zip(output, shape, strict=True)):
                found.setdefault((sample, *output), {})[tap] = row
    return found


def assert_as_defined(backend, coors, shape, sizes, submanifold=False):
    neighbours = map_for(backend.put(coors), shape, sizes, submanifold)
    pairs = pairs_by_definition(coors, neighbours.shape, sizes)
    sites = list(map(tuple, coors.tolist())) if submanifold else sorted(pairs)
    assert neighbours.coors.dtype == torch.int32
    assert list(map(tuple, neighbours.coors.tolist())) == sites
    taps = range(math.prod(sizes.kernel_size))
    expected = [[pairs[site].get(tap, -1) for tap in taps] for site in sites]
    assert rows_read(neighbours, len(coors), sizes.kernel_size).tolist() == expected

    back = [[-1 for _ in taps] for _ in coors]
    for output, site in enumerate(sites):
        for tap, row in pairs[site].items():
            back[row][tap] = output
    inverse = neighbours.inverse()
    assert (inverse.coors.tolist(), inverse.shape) == (coors.tolist(), tuple(shape))
    assert rows_read(inverse, len(sites), sizes.kernel_size).tolist() == back
    return neighbours


@pytest.mark.parametrize(
    ("shape", "kernel_size", "dilation"),
    [
        ((3, 4, 5), (3, 3, 3), (1, 1, 1)),
        ((4, 3, 7), (3, 1, 3), (2, 1, 3)),
        ((6, 7), (5, 3), (1, 2)),
        ((6, 7), (1, 1), (1, 1)),
        ((30, 1), (3, 3), (1, 1)),
    ],
)
def test_submanifold(backend, shape, kernel_size, dilation):
    sizes = Window.submanifold(kernel_size, dilation)
    neighbours = assert_as_defined(backend, random_sites(45, shape), shape, sizes, True)
    assert neighbours.shape == shape


@pytest.mark.parametrize(
    ("shape", "sizes"),
    [
        ((5, 6, 7), window(3, 3, 2, 1)),
        ((5, 6, 7), window(3, (3, 1, 1), (2, 1, 1))),
        ((5, 6, 7), window(3, 2, 2, transposed=True)),
        ((9, 11), window(2, (2, 3), (3, 2), (2, 0), (1, 2))),
        ((9, 11), window(2, 3, (1, 4), (1, 5), (2, 6))),
        ((9, 11), window(2, 3, 2, (1, 2), (1, 3), transposed=True)),
    ],
    ids=str,
)
def test_strided_and_transposed(backend, shape, sizes):
    coors = random_sites(30, shape)
    neighbours = assert_as_defined(backend, coors, shape, sizes)
    sites, grid = output_sites(coors, shape, sizes)
    assert (neighbours.coors.tolist(), neighbours.shape) == (sites.tolist(), tuple(grid))


@pytest.mark.full_size
@pytest.mark.parametrize("presorted", [False, True])
def test_enough_sites_for_several_threads(backend, presorted):
    coors, shape = random_sites(5000, (40, 90), 3), (40, 90)
    coors = coors.unique(dim=0) if presorted else coors
    assert_as_defined(backend, coors, shape, Window.submanifold((3, 3), (1, 1)), True)
    assert_as_defined(backend, coors, shape, window(2, 3, 2, 1))


@pytest.mark.parametrize(
    ("shape", "last_sample"),
    [((2**20, 2**20, 2**20), 3), ((2**31 - 1, 2**31 - 1), 0), ((4, 5), 2**31 - 1)],
)
def test_corners_of_the_largest_grids(backend, shape, last_sample):
    near = random_sites(7, [2] * len(shape), 1)[: 2 ** len(shape) - 1]
    far = torch.tensor([last_sample, *(cells - 1 for cells in shape)]).int() - near
    coors, axes = torch.cat([far, near]), len(shape)
    assert_as_defined(backend, coors, shape, Window.submanifold([3] * axes, [1] * axes), True)
    assert_as_defined(backend, coors, shape, window(axes, 3, 2, 1))


def test_samples_stay_apart_past_2_to_the_32_cells(backend):
    coors = backend.put(torch.tensor([[0, 5, 5, 5], [1, 5, 5, 6]]))
    features, ones = backend.put(torch.tensor([[1.0], [10.0]]), torch.ones(1, 3, 3, 3, 1))
    neighbours = submanifold_map(coors, (1024, 2048, 2048), 3)
    assert sparse_conv(features, ones, neighbours).flatten().tolist() == [1, 10]


def test_no_sites(backend):
    coors = torch.zeros(0, 4, dtype=torch.int32)
    assert_as_defined(backend, coors, (4, 4, 4), Window.submanifold([3] * 3, [1] * 3), True)
    assert assert_as_defined(backend, coors, (4, 4, 4), window(3, 3, 2, 1)).coors.shape == (0, 4)


def test_the_inverse_of_an_inverse_is_the_map(backend):
    coors = backend.put(random_sites(20, (5, 6)))
    for neighbours in (submanifold_map(coors, (5, 6), 3), conv_map(coors, (5, 6), 3, 2)):
        again = neighbours.inverse().inverse()
        assert again.shape == neighbours.shape
        assert_identical(rows_read(again, 20, (3, 3)), rows_read(neighbours, 20, (3, 3)))


def test_a_map_does_not_follow_later_edits_of_coors(backend):
    coors = backend.put(column(0, 1))
    maps = submanifold_map(coors, 4, 3), conv_map(coors, 4, 2).inverse()
    coors += 1
    assert [neighbours.coors.tolist() for neighbours in maps] == [column(0, 1).tolist()] * 2


@pytest.mark.parametrize("form", [np.array, torch.tensor, list])
def test_sizes_as_users_hold_them(backend, form):
    coors = backend.put(random_sites(20, (6, 6)))
    one = int if form is list else form
    given = conv_map(coors, form([6, 6]), one(3), form([2, 2]), np.int64(1), one(1))
    assert_identical(given, conv_map(coors, 6, 3, 2, 1))
    assert [type(cells) for cells in given.shape] == [int, int]


@pytest.mark.cpu_only
@pytest.mark.parametrize("build", [submanifold_map, conv_map])
@pytest.mark.parametrize(
    ("site", "message"),
    [
        ([0, 1, 2], r"not repeat a site, got \[0, 1, 2\] in rows 0 and 2"),
        ([0, 4, 0], r"within shape \[4, 5\], got \[0, 4, 0\] in row 2"),
        ([0, 0, -1], "within shape"),
        ([0, 2**32, 0], "within shape"),
        ([-1, 0, 0], "samples from 0 to 2147483647"),
        ([2**31, 0, 0], "samples from 0 to 2147483647"),
    ],
)
def test_bad_sites(build, site, message):
    with pytest.raises(ValueError, match=message):
        build(torch.tensor([[0, 1, 2], [1, 1, 2], site]), (4, 5), 3)


@pytest.mark.cpu_only
def test_a_repeated_site_that_reaches_no_output_is_still_refused():
    with pytest.raises(ValueError, match="repeat"):
        conv_map(column(5, 5), (6, 1, 1), (3, 1, 1), 2)


@pytest.mark.cpu_only
def test_a_batch_of_too_many_cells():
    with pytest.raises(ValueError, match=r"samples from 0 to 3, .* got \[4, 0, 0, 0\]"):
        submanifold_map(torch.tensor([[4, 0, 0, 0]]), 2**20, 3)
    with pytest.raises(ValueError, match="samples from 0 to 0"):
        conv_map(torch.tensor([[1, 0, 0]]), 2**30, 1, 2, transposed=True)


@pytest.mark.accelerator_only
def test_bad_sites_leave_distant_ones_alone(backend):
    bad = [[0, 1, 1], [0, 1, 1], [0, 9, 0], [0, -1, 2], [-1, 0, 0], [0, 2**40, 1]]
    coors = backend.put(torch.tensor([[1, 5, 5], [1, 5, 6], *bad]))
    read = rows_read(submanifold_map(coors, 8, (1, 3)), len(coors), (1, 3))
    assert read[:2].tolist() == [[-1, 0, 1], [0, 1, -1]]
    neighbours = conv_map(coors, 8, 2, 2)
    assert neighbours.coors[-2:].tolist() == [[1, 2, 2], [1, 2, 3]]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda c: submanifold_map(c, 8, 2), ValueError, r"odd .* got \[2, 2, 2\]"),
        (lambda c: submanifold_map(c, (8, 8), 3), ValueError, "shape must have 3 entries"),
        (lambda c: submanifold_map(c, 0, 3), ValueError, "shape must be at least 1"),
        (lambda c: submanifold_map(c, 2**21, 3), ValueError, r"at most 2\^62 cells"),
        (lambda c: submanifold_map(c, 8, 41), ValueError, "at most 65536 taps"),
        (lambda c: submanifold_map(c, 8, 3, 0), ValueError, "dilation must be at least 1"),
        (lambda c: submanifold_map(c, 8.0, 3), TypeError, "shape must be"),
        (lambda c: submanifold_map(c.float(), 8, 3), TypeError, "coors must be int32 or int64"),
        (lambda c: submanifold_map(c[:, :2], 8, 3), ValueError, r"\[N, 3\] or \[N, 4\]"),
        (lambda c: conv_map(c, 8, 3, 0), ValueError, "stride must be at least 1"),
        (lambda c: conv_map(c, 8, 3, 1, -1), ValueError, "padding must be at least 0"),
        (lambda c: conv_map(c, (8, 8, 2), 3), ValueError, "leave an output cell"),
        (lambda c: conv_map(c, 2**20, 2, 4, transposed=True), ValueError, "outputs' shape"),
    ],
)
def test_bad_arguments(backend, call, error, message):
    with pytest.raises(error, match=message):
        call(backend.put(column(0, 1)))


@pytest.mark.integration
def test_an_exported_program_takes_and_returns_maps(backend):
    class Model(torch.nn.Module):
        def forward(self, features, weight, neighbours):
            return sparse_conv(features, weight, neighbours), neighbours.inverse()

    neighbours = conv_map(backend.put(random_sites(20, (6, 7))), (6, 7), 3, 2)
    inputs = *backend.put(torch.randn(20, 2), torch.randn(4, 3, 3, 2)), neighbours
    results = torch.export.export(Model(), inputs).module()(*inputs)
    assert isinstance(results[1], NeighbourMap)
    assert results[1].shape == (6, 7)
    assert_identical(results, Model()(*inputs))
