import math

import pytest
import torch
from runtime.accelerator.rows import gather_rows, to_channels_last

pytestmark = pytest.mark.accelerator_only


@pytest.mark.parametrize(("channels", "fill"), [(1, 0.0), (16, math.nan), (130, 0.0)])
def test_gather_fills_missing_rows(backend, dtype, channels, fill):
    rows = torch.randn(9, channels).to(dtype)
    index = torch.cat([torch.randint(9, (67,)), torch.tensor([-1, 9, 2**32])])
    expected = torch.full((70, channels), fill, dtype=dtype)
    expected[:67] = rows[index[:67]]
    result = gather_rows(*backend.put(rows, index), fill=fill)
    torch.testing.assert_close(result.cpu(), expected, rtol=0, atol=0, equal_nan=True)


def test_gather_divides_by_the_lengths_of_segments(backend):
    rows = torch.tensor([[6.0], [5], [4]], device=backend.device)
    index, offsets = torch.tensor([[2, 0, -1, 1], [1, 4, 4, 6]], device=backend.device).int()
    assert gather_rows(rows, index, fill=0.0, mean_of=offsets)[:, 0].tolist() == [2, 2, 0, 5]


def test_gather_tells_dropped_rows_from_bad_ones(backend):
    rows, index = torch.ones(2, 1, device=backend.device), torch.arange(-2, 3).to(backend.device)
    result = gather_rows(rows, index, fill=math.nan, dropped=0.0)
    assert result.nan_to_num(9)[:, 0].tolist() == [9, 0, 1, 1, 9]


def test_gather_from_no_rows(backend):
    rows, index = torch.ones(0, 3), torch.zeros(2, dtype=torch.int32)
    rows, index = rows.to(backend.device), index.to(backend.device)
    assert gather_rows(rows, index, fill=math.nan).isnan().all()


@pytest.mark.parametrize("shape", [(2, 300, 3), (3, 70, 130), (1, 1, 16), (0, 4, 4), (2, 0, 4)])
def test_transposes(backend, dtype, shape):
    rows = torch.randn(shape).to(backend.device, dtype)
    features = rows.mT.contiguous()
    result = to_channels_last(features)
    assert result.is_contiguous()
    assert torch.equal(result, rows)
    wide = torch.empty_like(rows, dtype=torch.float32)
    assert torch.equal(to_channels_last(features, out=wide), rows.float())
