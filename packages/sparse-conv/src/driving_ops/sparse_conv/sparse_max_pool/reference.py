"""`sparse_max_pool` by comparing every output with every site. For small inputs only."""

from itertools import product

import torch
from torch import Tensor

from ..neighbours.reference import Window


def sparse_max_pool(features: Tensor, coors: Tensor, window: Window, outputs: Tensor) -> Tensor:
    stride, padding, dilation = map(torch.tensor, (window.stride, window.padding, window.dilation))
    taps = torch.tensor(list(product(*map(range, window.kernel_size))))
    pooled = [features[:0]]
    for output in outputs.long():
        # [taps, sites, axes] once broadcast
        coarse, fine = (
            (coors[:, 1:], output[1:]) if window.transposed else (output[1:], coors[:, 1:])
        )
        meets = (coarse * stride - padding + taps[:, None] * dilation == fine).all(2)
        under = features[(meets & (coors[:, 0] == output[0])).nonzero()[:, 1]]
        if len(under) == 0:
            pooled.append(features.new_zeros(1, features.shape[1]))
        else:
            pooled.append(under.gather(0, under.argmax(0, keepdim=True)))
    return torch.cat(pooled)
