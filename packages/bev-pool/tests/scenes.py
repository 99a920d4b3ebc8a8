"""Small inputs, and a comparison that includes gradients."""

import torch

from driving_ops_testing.compare import assert_close

# X, Y, Z = 5, 3, 2 cells.
GRID = [1.0, 2.0, 1.5], [-2.0, -3.0, 0.0, 3.0, 3.0, 3.0]


def ints(*values, dtype=torch.int32):
    return torch.tensor(values, dtype=dtype)


def usual_channels(backend, channels):
    """`channels`, or on an emulated NPU a count that fills its last 16 lanes in the same way.

    There each width of a tile is a variant to compile, so this keeps to the widths 16 and 80.
    `ci/tests/models/test_tile_widths.py` tries them all.
    """
    if backend.kind != "npu" or not backend.emulated or channels > 128:
        return channels
    return (channels - 1) % 16 + (1 if channels <= 64 else 65)


def cloud(*frustum):
    """Points of which about two thirds lie in GRID."""
    return torch.rand(*frustum, 3) * torch.tensor([6, 7, 3.3]) - torch.tensor([2.5, 3.5, 0.2])


def lifted(frustum, channels, dtype=torch.float32):
    """`depth` and `feat` for a [B, N, depths, h, w] frustum."""
    feat = torch.randn(*frustum[:2], *frustum[3:], channels)
    return torch.rand(frustum).to(dtype).requires_grad_(), feat.to(dtype).requires_grad_()


def any_ranks(depth, feat, count, cells):
    """Unrelated, repeating `ranks_depth`, `ranks_feat` and `ranks_bev`; some cells are outside."""
    bounds = (0, depth.numel()), (0, feat.shape[:4].numel()), (-1, cells + 1)
    return tuple(torch.randint(low, high, (count,), dtype=torch.int32) for low, high in bounds)


def any_intervals(ranks, count, longest=6):
    """Starts and lengths that overlap, leave gaps and are sometimes negative."""
    starts = torch.randint(ranks, (count,), dtype=torch.int32)
    return starts, torch.randint_like(starts, -1, longest + 1).minimum(ranks - starts)


def any_cells(count, B, D, H, W):
    """[count, 4] cells, some just outside each side of the grid."""
    cells = torch.stack([torch.randint(size, (count,)) for size in (H, W, D, B)], 1)
    return (cells + (torch.rand(count, 4) < 0.1) * torch.randint(-1, 2, (count, 4))).int()


def with_gradients(call, *inputs):
    """The result, and the gradients of a weighting of it that is exact in every dtype."""
    leaves = [value for value in inputs if getattr(value, "requires_grad", False)]
    result = call(*inputs)
    weights = (torch.arange(result.numel()) * 5 % 13 - 6).view(result.shape).to(result) / 8
    return result, torch.autograd.grad(result, leaves, weights)


def assert_matches(backend, call, reference, *inputs, terms=16):
    """`call` on the backend against `reference` in float64, forward and backward."""
    exact = [
        value.detach().double().requires_grad_()
        if getattr(value, "requires_grad", False)
        else value
        for value in inputs
    ]
    actual = with_gradients(call, *backend.put(inputs))
    assert actual[0].is_contiguous()
    assert_close(actual, with_gradients(reference, *exact), terms)
