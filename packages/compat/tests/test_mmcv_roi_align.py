"""mmcv's RoIAlign, against what its kernels would give."""

import math
from itertools import product

import numpy as np
import pytest
import torch
from inputs import features, given
from mmcv import ops

# Inside the maps, past their borders, below a pixel in size, and of no size.
ROIS = torch.tensor(
    [[1, 1.3, 2.1, 11.2, 8.7], [0, -5, -3.3, 20, 7], [1, 4, 4, 4.5, 4.7], [0, 3, 3, 3, 3]]
)


def shares(position, size):
    """Each pixel's weight in a sample on one axis."""
    if not -1 <= position <= size:
        return torch.zeros(size)
    return (1 - (torch.arange(size) - min(max(position, 0), size - 1)).abs()).clamp(min=0)


def bin_shares(low, high, bins, size, scale, ratio, aligned):
    start, length = low * scale - 0.5 * aligned, (high - low) * scale
    step = (length if aligned else max(length, 1)) / bins
    count = ratio or math.ceil(step)
    result = torch.zeros(bins, size)
    for at, sample in product(range(bins), range(count)):
        result[at] += shares(start + (at + (sample + 0.5) / count) * step, size) / count
    return result


def definition(maps, rois, bins, *settings):
    result = 0 * maps.float().sum() + torch.zeros(len(rois), maps.shape[1], *bins)
    exact = maps.float()
    for row, (image, x1, y1, x2, y2) in enumerate(rois.tolist()):
        down = bin_shares(y1, y2, bins[0], maps.shape[2], *settings)
        across = bin_shares(x1, x2, bins[1], maps.shape[3], *settings)
        result[row] = down @ exact[int(image)] @ across.T
    return result.to(maps.dtype)


@pytest.mark.parametrize("aligned", [True, False])
@pytest.mark.parametrize("ratio", [0, 2])
def test_average_pooling(agree, some, ratio, aligned):
    layer = ops.RoIAlign((2, 3), 0.5, ratio, aligned=aligned)
    expected = given(definition, (2, 3), 0.5, ratio, aligned)
    agree(layer, expected, features(2, 3, 5, 7), ROIS[: some(4)])


@pytest.mark.parametrize("dtype", [torch.half, torch.bfloat16])
def test_half_maps_do_not_round_the_boxes(agree, dtype):
    maps = torch.randn(1, 2, 1200, 3).to(dtype).mT.requires_grad_()
    rois = torch.tensor([[0, 1100.3, 0.2, 1103.4, 2.5]])
    expected = given(definition, (2, 2), 1, 0, True)
    agree(given(ops.roi_align, np.int64(2)), expected, maps, rois, atol=1e-2)


def test_max_pooling_needs_the_binary():
    with pytest.raises(NotImplementedError, match=r"pool_mode must be 'avg'.* a compiled mmcv"):
        ops.RoIAlign(2, pool_mode="max")(torch.ones(2, 1, 4, 4), ROIS)


@pytest.mark.parametrize(
    ("shape", "roi", "error", "message"),
    [
        ((2, 1, 4, 4), [2.0, 0, 0, 1, 1], IndexError, "column of rois must be below 2, got 2"),
        ((2, 1, 4, 4), [0, math.nan, 0, 1, 1], ValueError, "rois must be finite"),
        ((2, 1, 4, 4), [0.0, 3, 0, 1, 1], ValueError, "rois must .* not reversed, got .0.0, 3.0"),
        ((2, 1, 0, 4), [0.0, 0, 0, 1, 1], ValueError, "input must .* have pixels"),
        ((1, 4, 4), [0.0, 0, 0, 1, 1], ValueError, r"input must be \[N, C, H, W\]"),
    ],
)
def test_bad_input(shape, roi, error, message):
    with pytest.raises(error, match=message):
        ops.roi_align(torch.ones(shape), torch.tensor([roi]), 2)


@pytest.mark.integration
def test_only_this_op_needs_torchvision(python):
    script = """
        import sys
        sys.modules["torchvision"] = None
        import pytest, torch
        from driving_ops.compat import install
        install()
        from mmcv import ops
        with pytest.raises(ImportError, match="torchvision"):
            ops.roi_align(torch.ones(1, 1, 4, 4), torch.zeros(1, 5), 2)
    """
    python("-c", script)
