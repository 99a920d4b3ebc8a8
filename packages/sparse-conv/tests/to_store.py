"""What a release stores beside the conformance samples. No result holds a map, which may change."""

import torch
from scenes import random_sites

from driving_ops import sparse_conv as spconv


def _calls(shape):
    def layer(kind, *arguments, **keywords):
        made = getattr(spconv, f"{kind}{len(shape)}d")(*arguments, **keywords)
        return made.requires_grad_(False)

    keyless = spconv.SparseSequential(
        layer("SubMConv", 3, 4, 3),
        layer("SparseConv", 4, 4, 3, 2, 1),
        layer("SparseConvTranspose", 4, 3, 2, 2),
        layer("SparseMaxPool", 2),
        layer("SubMConv", 3, 2, 1),
    )
    down_and_back = spconv.SparseSequential(
        layer("SparseConv", 3, 4, 2, 2, indice_key="down"),
        layer("SparseInverseConv", 4, 3, 2, "down"),
    )
    x = spconv.SparseConvTensor(torch.randn(20, 3), random_sites(20, shape), shape, 2)
    return [(keyless, (x,)), (lambda x: down_and_back(x).dense(), (x,))]


CALLS = [*_calls((6, 8)), *_calls((4, 4, 6))]
