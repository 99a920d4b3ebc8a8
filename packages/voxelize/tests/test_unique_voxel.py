import pytest
import torch
from clouds import CENTER_POINT

from driving_ops.voxelize import point_to_voxel, unique_voxel
from driving_ops.voxelize.unique_voxel import reference
from driving_ops_testing.compare import assert_identical


def check(backend, keys):
    assert_identical(tuple(unique_voxel(backend.put(keys))), reference.unique_voxel(keys))


def test_by_hand(backend):
    result = unique_voxel(backend.put(torch.tensor([7, -1, 3, 7, -5, 3, 0], dtype=torch.int32)))
    assert result.num_voxels == 3
    assert result.uni_voxels.tolist() == [0, 3, 7]
    assert result.uni_indices.tolist() == [2, 3, 5]
    assert result.argsort_indices.tolist() == [4, 1, 6, 2, 5, 0, 3]
    assert result.uni_argsort_indices.tolist() == [6, 2, 0]
    assert {tensor.dtype for tensor in result[1:]} == {torch.int32}


@pytest.mark.parametrize("keys", [[], [0], [-1], [-3, -1, -3], [5] * 9, [2**24 + 1, 2**24, 2**24]])
def test_degenerate_keys(backend, keys):
    check(backend, torch.tensor(keys, dtype=torch.int64))


@pytest.mark.parametrize("key_dtype", [torch.int32, torch.int64])
def test_the_whole_range_of_the_dtype(backend, key_dtype):
    low, high = torch.iinfo(key_dtype).min, torch.iinfo(key_dtype).max
    extremes = torch.tensor([low, low + 1, -1, 0, high - 1, high])
    distinct = torch.cat([extremes, torch.randint(low, high, (300,))]).to(key_dtype)
    check(backend, torch.cat([distinct, distinct[torch.randint(306, (400,))]]))


@pytest.mark.full_size
@pytest.mark.parametrize("bits", [1, 10, 11, 31, 47, 48, 62])
def test_key_widths_on_several_threads(backend, bits):
    torch.set_num_threads(3)
    check(backend, torch.randint(2**bits, (30000,))[torch.randint(30000, (70000,))])


@pytest.mark.full_size
def test_scans(backend, scans):
    check(backend, point_to_voxel(scans.sweeps(), *CENTER_POINT[:2]))
