import pytest
import torch
from runtime.accelerator.sorting import (
    group_by_key,
    group_offsets,
    prefix_sum,
    sort_into_groups,
    sort_keys,
)

pytestmark = pytest.mark.accelerator_only


@pytest.mark.parametrize("bound", [1, 2**24, 2**24 + 1, 2**31 - 1, 2**31, 2**48 + 1, 2**62, None])
@pytest.mark.parametrize("key_dtype", [torch.int32, torch.int64])
def test_sort_is_stable_and_tells_neighbouring_keys_apart(backend, bound, key_dtype):
    top = min(bound or 2**63, torch.iinfo(key_dtype).max)
    choices = torch.tensor([-top, 1 - top, -1, 0, top // 3, top // 3 + 1, top - 1, top])
    keys = choices[torch.randint(8, (200,))].tolist()
    ordered, order = sort_keys(torch.tensor(keys, dtype=key_dtype, device=backend.device), bound)
    assert (ordered.dtype, order.dtype) == (key_dtype, torch.int32)
    assert ordered.tolist() == sorted(keys)
    assert order.tolist() == sorted(range(200), key=keys.__getitem__)


@pytest.mark.parametrize("groups", [5, 2**24, 2**24 + 2])
def test_each_group_keeps_the_order_of_its_items(backend, groups):
    keys = (groups - 1 - torch.randint(5, (200,))).tolist()
    order, found = sort_into_groups(torch.tensor(keys, device=backend.device), groups)
    assert found.keys.tolist() == sorted(keys)
    assert order.tolist() == sorted(range(200), key=keys.__getitem__)


def test_grouping_drops_keys_outside(backend):
    keys = torch.tensor([2, -7, 0, 2**32, 2, 4, 0], device=backend.device)
    order, offsets = group_by_key(keys, 4)
    groups = [order[offsets[group] : offsets[group + 1]].tolist() for group in range(4)]
    assert groups == [[2, 6], [], [0, 4], []]


@pytest.mark.parametrize("key_dtype", [torch.int32, torch.int64])
@pytest.mark.parametrize("groups", [0, 255, 256, 700])
def test_offsets_count_the_keys_below(backend, groups, key_dtype):
    limits = torch.iinfo(key_dtype)
    keys = torch.cat([torch.randint(-2, 300, (600,)), torch.tensor([limits.min, limits.max])])
    keys = keys.to(key_dtype)
    expected = [int((keys < group).sum()) for group in range(groups + 1)]
    assert group_by_key(keys.to(backend.device), groups)[1].tolist() == expected
    ordered = torch.tensor(sorted(keys.tolist()), dtype=key_dtype, device=backend.device)
    assert group_offsets(ordered, groups).tolist() == expected


def test_prefix_sum(backend):
    flags = torch.tensor([True, False, True], device=backend.device)
    assert prefix_sum(flags).tolist() == [0, 1, 1, 2]
    assert prefix_sum(flags[:0]).tolist() == [0]
