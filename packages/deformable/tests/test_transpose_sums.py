"""The maps' gradient, on the inputs that stress an accelerator's sort and sums."""

import math

import pytest
import torch
from transposes import for_aggregation, for_attention

from driving_ops.deformable.bilinear import transpose_tiling
from driving_ops.deformable.bilinear.transpose_tiling import CHUNK
from driving_ops_testing.compare import assert_close, assert_identical

both_ops = pytest.mark.parametrize("make", [for_attention, for_aggregation])
SIZES = (3, 5), (2, 2)


def assert_right(backend, case, terms=16):
    assert_close(case.on(backend), case.expected(), terms=terms)


def crowd(case, counts):
    """Puts the queries' points in runs of these lengths, each run in a square of a 3 x 5 map."""
    centres = torch.tensor([(x / 5, y / 3) for y in (1, 2) for x in (1, 2, 3, 4)])
    places = centres[: len(counts)].repeat_interleave(torch.tensor(counts), 0)
    places = places[torch.randperm(len(places))].view(-1, *[1] * (case.locations.ndim - 3), 2)
    return case._replace(locations=places + (torch.rand_like(case.locations) - 0.5) * 0.1)


@both_ops
def test_squares_on_both_sides_of_a_chunks_length(backend, make):
    counts = [CHUNK - 1, CHUNK, 1, CHUNK + 1, 2 * CHUNK - 1, 2 * CHUNK, 9 * CHUNK + 5]
    case = crowd(make([(3, 5)], queries=sum(counts), points=1), counts)
    assert_right(backend, case, terms=max(counts))


@pytest.mark.full_size
@both_ops
def test_padded_queries_in_one_square(backend, make):
    case = crowd(make([(3, 5)], queries=2000, points=8), [2000])
    assert_right(backend, case, terms=16_000)


@both_ops
def test_sums_are_rounded_once(backend, make, dtype):
    counts = [CHUNK - 1, 2 * CHUNK + 3]
    case = crowd(make([(3, 5)], queries=sum(counts), points=1, dtype=dtype), counts)
    assert_right(backend, case, terms=sum(counts))


@pytest.mark.parametrize(
    ("maps", "locations", "weights"),
    [
        (torch.float32, torch.float16, torch.bfloat16),
        (torch.bfloat16, torch.float32, torch.float64),
    ],
    ids=str,
)
def test_each_input_has_its_own_dtype(backend, maps, locations, weights):
    if backend.kind == "npu" and weights == torch.float64:
        pytest.skip("an NPU has no float64")
    case = for_attention(SIZES, dtype=maps)
    case = case._replace(locations=case.locations.to(locations), weights=case.weights.to(weights))
    assert_right(backend, case)


@pytest.mark.parametrize("depth", [3, 136])
def test_groups_that_do_not_fill_their_tiles(backend, depth):
    case = for_aggregation([(3, 5)], cameras=1, queries=CHUNK + 9, points=1, depth=depth)
    assert_right(backend, crowd(case, [CHUNK + 2, 7]), terms=CHUNK)


@both_ops
def test_levels_that_overlap_or_leave_gaps(backend, make):
    sizes = [(4, 5), (7, 3), (0, 4), (1, 9), (4, 5)]
    case = make(sizes, queries=5)
    starts = torch.tensor([50, 45, 7, 2, 50]).expand_as(case.starts)
    assert_right(backend, case._replace(starts=starts))


@pytest.mark.parametrize("size", [(1, 127), (127, 1), (1, 1), (15, 15)], ids=str)
def test_squares_that_end_with_a_tile_of_offsets(backend, size):
    case = for_attention([size], queries=40, heads=2)
    # In the last square, whose end is the last offset.
    case.locations[0, 0] = 1 + 0.25 / torch.tensor(size).flip(0)
    assert_right(backend, case)


@both_ops
@pytest.mark.accelerator_only
def test_a_level_that_does_not_fit_sends_nothing(backend, make):
    case = make([*SIZES, (2, 3), (1, 1)])
    shapes, starts = case.shapes.clone(), case.starts.clone()
    shapes[..., 1, :], starts[..., 2], starts[..., 3] = 2**31 + 2, case.maps.shape[1] - 5, -1
    weights = case.weights.clone()
    weights.movedim(-2, 0)[1:] = math.nan
    fitting = case.shapes.clone()
    fitting[..., 1:, :] = 0
    found = case._replace(shapes=shapes, starts=starts, weights=weights).on(backend)
    assert_close(found, case._replace(shapes=fitting).expected(), terms=16)


@both_ops
@pytest.mark.parametrize("queries", [2, 2 * CHUNK])
def test_nan_reaches_only_the_pixels_that_its_point_touches(backend, make, queries):
    case = make([(3, 5)], queries=queries + 2, points=1)
    # At the left edge, just after the square at the right edge of the line above.
    case.locations[:] = torch.tensor([0.05, 0.6])
    case.locations[:, :2] = torch.tensor([0.95, 0.4])
    case.locations[:, 0, ..., 0], case.weights[:, 0], case.grad[:, 0] = math.inf, math.nan, math.nan
    case.grad[:, -1, 3] = math.nan
    found = case.on(backend).cpu().flatten(2)
    touched = found.isnan().nonzero().tolist()
    cameras = found.shape[1] // 15
    assert touched == [[0, 15 * n + pixel, 3] for n in range(cameras) for pixel in (5, 10)]


@both_ops
def test_no_point_counts(backend, make):
    case = make(SIZES, queries=CHUNK)
    assert not case._replace(locations=case.locations + 3).on(backend).any()


@both_ops
@pytest.mark.accelerator_only
@pytest.mark.parametrize("scratch", [1, 20_000])
def test_several_passes(backend, monkeypatch, make, scratch):
    monkeypatch.setattr(transpose_tiling, "SCRATCH_BYTES", scratch)
    assert_right(backend, make(SIZES, batch=3))


@pytest.mark.full_size
def test_more_keys_than_a_float32_holds(backend):
    case = for_attention([(2, 3)] * 130, heads=1, points=1, depth=1)
    maps = torch.zeros(1, 2**16, 1, 1)
    assert_right(backend, case._replace(maps=maps, starts=case.starts * 80))


@pytest.mark.full_size
def test_bevformer_tiny_cross_attention(backend):
    case = for_attention([(15, 25)], batch=6, queries=604, heads=8, points=8, depth=32)
    case.locations[:, 500:] = case.locations[:, 500:501]  # padding
    found = case.on(backend)
    assert_close(found, case.expected(), terms=256)
    if not backend.emulated:
        assert_identical(case.on(backend), found)


@pytest.mark.large
def test_offsets_past_2_to_the_31(backend):
    small = for_attention([(3, 5)], queries=40 * CHUNK, heads=2, depth=512, dtype=torch.float16)
    small, pixels = small._replace(weights=small.weights / CHUNK), 2**21 + 15
    maps = torch.zeros((), dtype=torch.float16).expand(1, pixels, 2, 512)
    found = small._replace(maps=maps, starts=small.starts + pixels - 15).on(backend)
    assert_close(found[:, -15:], small.expected(), terms=1024)
    assert not found[:, :-15].any()
