import math

import pytest
import torch
from runtime.accelerator.launch import launch
from runtime.accelerator.rows import gather_rows
from runtime.accelerator.segment_tiling import CHUNK
from runtime.accelerator.segments import segment_max, segment_sum
from runtime.accelerator.sorting import SortedKeys, group_by_key, sort_into_groups

pytestmark = pytest.mark.accelerator_only


def uneven_keys(items, segments):
    """A crowded segment, a run of empty ones, short ones, and keys of no segment."""
    keys = torch.randint(segments // 2, segments + 3, (items,))
    keys[::3] = 2
    keys[1::17] = -4
    return keys


def members(keys, segments, cap=None):
    return [(keys == segment).nonzero()[:cap, 0] for segment in range(segments)]


def assert_matches(result, expected):
    torch.testing.assert_close(result.cpu(), expected.to(result.dtype), equal_nan=True)


@pytest.mark.parametrize("channels", [1, 80, 130])
def test_sum_of_uneven_segments(backend, dtype, channels):
    keys, rows = uneven_keys(230, 70), torch.randn(230, channels).to(dtype)
    result = segment_sum(rows.to(backend.device), *group_by_key(keys.to(backend.device), 70))
    assert result.dtype == dtype
    assert_matches(result, torch.stack([rows[m].double().sum(0) for m in members(keys, 70)]))


def test_weighted_sum_lands_channels_first(backend):
    keys, rows, weights = uneven_keys(500, 3 * 37), torch.randn(40, 33).half(), torch.randn(90)
    row, weight = torch.randint(40, (500,)), torch.randint(90, (500,))
    order, offsets = group_by_key(keys.to(backend.device), 3 * 37)
    result = segment_sum(
        rows.to(backend.device),
        row.to(backend.device)[order],
        offsets,
        weights=weights.to(backend.device),
        weight_index=weight.to(backend.device)[order],
        out=torch.empty(3, 33, 37, device=backend.device),
    )
    products = rows[row].double() * weights[weight, None]
    expected = torch.stack([products[m].sum(0) for m in members(keys, 3 * 37)])
    assert_matches(result, expected.view(3, 37, 33).transpose(1, 2))


def test_mean_of_the_first_items(backend, dtype):
    keys, rows = uneven_keys(100, 20), torch.randn(100, 5).to(dtype)
    groups = group_by_key(keys.to(backend.device), 20)
    result = segment_sum(rows.to(backend.device), *groups, cap=4, mean=True)
    means = [rows[m].double().sum(0) / max(len(m), 1) for m in members(keys, 20, cap=4)]
    assert_matches(result, torch.stack(means))


def test_half_types_accumulate_in_float32(backend):
    groups = group_by_key(torch.zeros(300, dtype=torch.int32, device=backend.device), 1)
    ones = torch.ones(300, 1, dtype=torch.bfloat16, device=backend.device)
    assert segment_sum(ones, *groups).item() == 300


def crowded_keys():
    """Segments that begin and end on a chunk's border and off it, between keys of no segment."""
    counts = [CHUNK + 3, CHUNK - 3, 0, 2 * CHUNK, 5, 3 * CHUNK + 9, CHUNK, 2 * CHUNK]
    keys = torch.arange(-1, 7).repeat_interleave(torch.tensor(counts))
    return keys[torch.randperm(len(keys))]


@pytest.mark.parametrize("group", [group_by_key, sort_into_groups])
@pytest.mark.parametrize("cap", [CHUNK + 70, 2**40])
def test_sum_and_mean_of_crowded_segments(backend, group, cap):
    keys = crowded_keys()
    rows, weights = torch.randint(-9, 9, (2, len(keys), 3)).float()
    order, groups = group(keys.to(backend.device), 6)
    terms = rows * weights[:, :1]
    rows, weights = rows.to(backend.device), weights[:, 0].to(backend.device)
    result = segment_sum(rows, order, groups, weights=weights, cap=cap, mean=True)
    means = [terms[m].sum(0) / max(len(m), 1) for m in members(keys, 6, cap)]
    assert_matches(result, torch.stack(means))


@pytest.mark.parametrize("group", [group_by_key, sort_into_groups])
def test_max_of_crowded_segments_takes_the_first_tie(backend, group):
    keys = crowded_keys()
    # From channel to channel the top value gets rarer, so it first shows in each part of a segment.
    rows = (torch.rand(len(keys), 32) < torch.logspace(-1, -2.6, 16).repeat(2)).float()
    rows[:, 16:][rows[:, 16:] == 1] = math.nan
    result, winners = segment_max(rows.to(backend.device), *group(keys.to(backend.device), 6))
    for segment, member in enumerate(members(keys, 6)):
        if len(member):
            best, first = rows[member].max(0)
            assert_matches(result[segment], best)
            assert_matches(winners[segment], member[first])


def test_max_over_several_tiles_of_channels(backend):
    keys, rows = uneven_keys(60, 9), torch.randn(60, 130)
    result, _ = segment_max(rows.to(backend.device), *group_by_key(keys.to(backend.device), 9))
    for segment, member in enumerate(members(keys, 9)):
        assert_matches(result[segment], rows[member].amax(0) if len(member) else torch.zeros(130))


def test_a_missing_row_makes_the_maximum_nan_and_gets_no_gradient(backend):
    rows = torch.ones(2, 32, device=backend.device)
    index, offsets = torch.tensor([[0, 2, 1], [0, 2, 3]], device=backend.device).int()
    result, winners = segment_max(rows, index, offsets)
    assert_matches(result[:, 0], torch.tensor([math.nan, 1]))
    assert winners[:, 0].tolist() == [-2, 1]


def test_runs_of_items_with_one_key(backend):
    end = 3 * CHUNK
    keys = torch.tensor([1, 4, 300, 301], device=backend.device).int()
    runs = torch.tensor([0, 2, end - 1, end, end], device=backend.device).int()
    ones, index = torch.ones(1, 1, device=backend.device), keys.new_zeros(end + CHUNK)
    expected = torch.zeros(301)
    expected[[1, 4, 300]] = torch.tensor([2.0, end - 3, 1])
    assert_matches(segment_sum(ones, index, SortedKeys(keys, 301, runs))[:, 0], expected)


def test_programs_share_a_segment_that_holds_every_item(device_log, monkeypatch):
    count = 18 * CHUNK + 1
    ones, keys = torch.ones(count, 16), torch.zeros(count, dtype=torch.int32)

    def launch_then_spoil_the_chunks(*arguments, **named):
        launch(*arguments, **named)
        ones[:-1] = math.nan

    monkeypatch.setattr("runtime.accelerator.segments.launch", launch_then_spoil_the_chunks)
    assert segment_sum(ones, *sort_into_groups(keys, 1)).eq(count).all()
    assert [each.programs for each in device_log.launches] == [18, 1]


@pytest.mark.parametrize("fill", [0.0, math.nan])
@pytest.mark.parametrize("outside", [-1, 2, 2**32])
def test_missing_rows_and_weights_read_the_fill(backend, fill, outside):
    index, weight_index, offsets = torch.tensor(
        [[0, outside, 1, 1], [0, 0, outside, 1], [0, 2, 3, 4]], device=backend.device
    )
    twos = torch.full((2, 1), 2.0, device=backend.device)
    result = segment_sum(
        twos, index, offsets.int(), weights=twos, weight_index=weight_index, fill=fill
    )
    assert_matches(result[:, 0], torch.tensor([4 + fill, fill, 4]))


@pytest.mark.parametrize(("items", "segments", "channels"), [(0, 5, 3), (4, 0, 3), (4, 5, 0)])
def test_empty_input(backend, items, segments, channels):
    rows = torch.ones(items, channels, device=backend.device)
    groups = group_by_key(torch.zeros(items, dtype=torch.int32, device=backend.device), segments)
    assert_matches(segment_sum(rows, *groups), torch.zeros(segments, channels))
    assert_matches(segment_max(rows, *groups)[1], torch.full((segments, channels), -1))


@pytest.mark.parametrize("crowded", [False, True])
def test_max_takes_the_first_tie_or_nan_and_only_it_gets_gradient(backend, dtype, crowded):
    keys = uneven_keys(230, 40) if crowded else torch.randperm(230) % 39
    rows = torch.randint(-3, 0, (230, 33)).to(dtype)
    rows[torch.rand(rows.shape) < 0.01] = math.nan
    rows[:, 0] = -math.inf
    expected, expected_winners = torch.zeros(40, 33), torch.full((40, 33), -1)
    gradient, expected_gradient = torch.randn(40, 33), torch.zeros(230, 33)
    for segment, member in enumerate(members(keys, 40, cap=70)):
        if len(member):
            expected[segment], first = rows[member].max(0)
            expected_winners[segment] = member[first]
            expected_gradient[member[first], torch.arange(33)] = gradient[segment]

    keys, rows, gradient = (tensor.to(backend.device) for tensor in (keys, rows, gradient))
    result, winners = segment_max(rows, *group_by_key(keys, 40), cap=70)
    assert_matches(result, expected)
    assert_matches(winners, expected_winners)
    assert_matches(gather_rows(gradient, keys, fill=0.0, winners=winners), expected_gradient)
