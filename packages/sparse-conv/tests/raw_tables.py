"""Tables for the raw ops, made with no map, and what those ops give for them."""

import torch

import driving_ops.sparse_conv  # noqa: F401 (registers the ops)

ops = torch.ops.driving_ops


def random_table(taps, rows, density=0.4):
    """Of `rows` outputs on as many inputs. It stands for its own reverse, though it is none."""
    entries = torch.randint(max(rows, 1), (taps, rows))
    entries[torch.rand(taps, rows) >= density] = -1
    return torch.cat([entries, torch.randperm(rows)[None]]).int()


def convolve(features, weight, table, bias=None):
    return ops.sparse_conv(features, weight, bias, table, None)


def max_pool(features, table):
    return ops.sparse_max_pool(features, table, None)[0]


def gathered(features, table):
    """float64 `[K, M, C]`, with zeros for absent neighbours."""
    entries = table[:-1].long()
    return torch.where(entries[..., None] >= 0, features.double()[entries.clamp(min=0)], 0)


def expected_convolution(features, weight, table):
    return torch.einsum("kmi,oki->mo", gathered(features, table), weight.double())


def expected_weight_grad(features, grad, table):
    return torch.einsum("kmi,mo->oki", gathered(features, table), grad.double())
