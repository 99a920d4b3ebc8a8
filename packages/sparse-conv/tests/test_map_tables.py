"""An accelerator's tables, entry for entry against the CPU's, and the order in their last rows."""

import math

import pytest
import torch
from scenes import map_for, random_sites, window

from driving_ops.sparse_conv.neighbours import function
from driving_ops.sparse_conv.neighbours.reference import Window
from driving_ops_testing.emulation.state import STATE

pytestmark = pytest.mark.accelerator_only

MOST = 2**31 - 1


def same(axes, kernel_size=3, dilation=1):
    sizes = window(axes, kernel_size, dilation=dilation)
    return Window.submanifold(sizes.kernel_size, sizes.dilation)


def parts(neighbours):
    """The outputs, the table, the inputs and the reverse table."""
    return [part.cpu() for part in torch.utils._pytree.tree_leaves(neighbours)]


def preferred_order(backend, table):
    taps, outputs = table.shape[0] - 1, table.shape[1]
    masks = torch.zeros(outputs, dtype=torch.int64)
    if backend.kind == "cuda":
        for tap in range(taps):
            masks |= (table[tap] >= 0).long() << tap * min(taps, 31) // taps
    return masks.argsort(stable=True)


def assert_parts(backend, found, expected):
    for sites, table, cpu_sites, cpu_table in (found[:2] + expected[:2], found[2:] + expected[2:]):
        assert (sites.dtype, table.dtype) == (torch.int32, torch.int32)
        assert sites.is_contiguous()
        assert table.is_contiguous()
        assert torch.equal(sites, cpu_sites)
        assert torch.equal(table[:-1], cpu_table[:-1])
        assert torch.equal(table[-1].long(), preferred_order(backend, table))


def assert_as_on_cpu(backend, coors, *geometry):
    with STATE.changed(cpu_kernels=True):
        expected = parts(map_for(coors, *geometry))
    assert_parts(backend, parts(map_for(backend.put(coors), *geometry)), expected)


@pytest.mark.parametrize(
    ("shape", "sizes", "submanifold"),
    [
        ((3, 4, 5), same(3), True),
        ((8, 9), same(2, (5, 7), (2, 1)), True),
        ((5, 6, 7), window(3, 3, 2, 1), False),
        ((19, 11), window(2, (4, 3), (6, 4), (1, 5), (4, 6)), False),
        ((9, 11), window(2, (2, 3), (3, 2), (1, 2), (2, 3), transposed=True), False),
    ],
    ids=str,
)
def test_small_grids(backend, shape, sizes, submanifold):
    assert_as_on_cpu(backend, random_sites(70, shape), shape, sizes, submanifold)


@pytest.mark.full_size
@pytest.mark.parametrize("count", [1, 256, 513, 1300])
def test_whole_and_broken_tiles(backend, count):
    """A crowded line lies beside sparse ones, so a few sites have many others to pass over."""
    crowd = torch.cartesian_prod(torch.tensor([1]), torch.tensor([7]), torch.arange(400)).int()
    coors = torch.cat([crowd, random_sites(1000, (20, 400))]).unique(dim=0)
    coors = coors[torch.randperm(len(coors))[:count]]
    assert_as_on_cpu(backend, coors, (20, 400), same(2), True)
    assert_as_on_cpu(backend, coors, (20, 400), window(2, 3, 2, 1))


@pytest.mark.parametrize(
    "shape", [(2**20 + 1, 2**13 + 1, 2**9 + 1), (3, MOST, 2**24 + 3), (2**30 + 1, 5), (3, 3)]
)
def test_every_bit_of_a_site_counts(backend, shape):
    sizes = [min(2**62 // math.prod(shape), 2**31), *shape]
    coors = [[0] * len(sizes), [size - 1 for size in sizes]]
    for column, size in enumerate(sizes):
        for bit in range((size - 1).bit_length()):
            coors.append([(place == column) << bit for place in range(len(sizes))])
    coors = torch.tensor(coors).unique(dim=0).flip(0)
    sizes = window(len(shape), [1] * (len(shape) - 1) + [3], 1, [0] * (len(shape) - 1) + [1])
    assert_as_on_cpu(backend, coors, shape, sizes, True)
    assert_as_on_cpu(backend, coors, shape, sizes)


@pytest.mark.parametrize(
    ("sizes", "submanifold"),
    [
        (same(2, (1, 3), (1, 2**30 - 1)), True),
        (window(2, (1, 3), (1, 2**30 - 1), (0, MOST), (1, 2**30 - 1)), False),
        (window(2, (1, 2), (1, MOST), (0, MOST), (1, MOST - 1)), False),
        (window(2, (1, 2), (1, 2), (0, MOST - 2), (1, 2**30), transposed=True), False),
    ],
    ids=str,
)
def test_sums_of_sizes_that_pass_int32(backend, sizes, submanifold):
    cells = [0, 1, 2, 2**30 - 2, 2**30 - 1, 2**30, 2**30 + 1, MOST - 2, MOST - 1]
    coors = torch.tensor([[0, line, cell] for cell in cells for line in (0, 1)])
    assert_as_on_cpu(backend, coors, (2, MOST), sizes, submanifold)


def test_sites_that_reach_nothing(backend):
    assert_as_on_cpu(backend, torch.tensor([[0, 1, 1], [0, 2, 1]]), (4, 4), window(2, 1, 2))


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
@pytest.mark.parametrize("submanifold", [True, False])
def test_outside_sites_take_no_part(backend, dtype, submanifold):
    shape = 5, 2**30
    inside = random_sites(30, (5, 6)).long()
    outside = [[0, 5, 0], [0, -1, 2], [-1, 0, 0], [0, 1, 2**30], [2**30, 1, 1], [0, 0, -(2**31)]]
    if dtype == torch.int64:
        outside += [[2**32, 1, 1], [0, 2**32 + 1, 1], [0, 1, 1 - 2**32]]
    coors = torch.cat([inside, torch.tensor(outside)]).to(dtype)
    sizes = same(2) if submanifold else window(2, 3, 2, 1)
    with STATE.changed(cpu_kernels=True):
        expected = parts(map_for(inside, shape, sizes, submanifold))
    sites, table, _, reverse = parts(map_for(backend.put(coors), shape, sizes, submanifold))
    kept = len(expected[0])
    assert len(sites) == (len(coors) if submanifold else kept)
    assert torch.equal(sites[:kept], expected[0])
    assert torch.equal(table[:-1, :kept], expected[1][:-1])
    assert torch.equal(reverse[:-1, :30], expected[3][:-1])
    assert (reverse[:-1, 30:] == -1).all()


@pytest.mark.parametrize("submanifold", [True, False])
def test_the_rows_of_a_repeated_site_read_alike(backend, submanifold):
    distinct, copy_of = random_sites(12, (4, 4)), torch.arange(300) % 12
    sizes = same(2) if submanifold else window(2, 3, 2, 1)
    with STATE.changed(cpu_kernels=True):
        _, cpu_table, _, cpu_reverse = parts(map_for(distinct, (4, 4), sizes, submanifold))
    coors = backend.put(distinct[copy_of])
    _, table, _, reverse = parts(map_for(coors, (4, 4), sizes, submanifold))
    read = torch.where(table[:-1] >= 0, copy_of[table[:-1]], -1)
    if submanifold:
        assert torch.equal(read, cpu_table[:-1, copy_of].long())
    else:
        assert torch.equal(read, cpu_table[:-1].long())
        assert torch.equal(reverse[:-1], cpu_reverse[:-1, copy_of])


def test_an_output_grid_that_cuts_the_outputs_off(backend):
    coors = torch.tensor([[0, 0, 0], [0, 1, 3], [0, 2, 2**30], [0, 1, 1]])
    arguments = (3, MOST), (2, 2**30), (2, 2), (1, 2**29), (0, 0), (1, 1), True
    with STATE.changed(cpu_kernels=True):
        expected = list(function.conv_map(coors, *arguments))
    found = function.conv_map(backend.put(coors), *arguments)
    assert_parts(backend, [part.cpu() for part in found], expected)
