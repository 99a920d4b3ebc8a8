"""Maps of more than 4 MiB, which the C++ kernels write past the cache where alignment allows."""

import pytest
import torch

from driving_ops.bev_pool import bev_pool, bev_pool_v3
from driving_ops_testing.compare import assert_identical

pytestmark = [pytest.mark.cpu_only, pytest.mark.full_size]

BATCH, CHANNELS, POINTS, PIXELS = 2, 67, 20_000, 50


# Cache lines end where each line of the map does, where each channel does, and at neither.
@pytest.mark.parametrize(("height", "width"), [(125, 128), (88, 180), (105, 150)])
def test_every_cell_is_written(dtype, height, width):
    cell_count = BATCH * height * width
    cells, pixels = torch.randint(cell_count, (POINTS,)).sort()[0], torch.randint(PIXELS, (POINTS,))
    # Sums of small integers are exact in every dtype.
    depth = torch.randint(1, 4, (1, 1, POINTS, 1, 1)).to(dtype)
    feat = torch.randint(-3, 4, (1, 1, 1, PIXELS, CHANNELS)).to(dtype)
    rows = depth.view(-1, 1) * feat.view(PIXELS, CHANNELS)[pixels]
    shape = BATCH, 1, height, width, CHANNELS
    sums = torch.zeros(cell_count, CHANNELS).index_add_(0, cells, rows.float())
    expected = sums.view(shape).movedim(4, 1).to(dtype)

    assert_identical(bev_pool_v3(depth, feat, torch.arange(POINTS), pixels, cells, shape), expected)
    batch, layer, y, x = torch.unravel_index(cells, shape[:4])
    assert_identical(bev_pool(rows, torch.stack([y, x, layer, batch], 1), *shape[:4]), expected)
