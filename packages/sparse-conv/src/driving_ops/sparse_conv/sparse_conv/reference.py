"""`sparse_conv` as torch's dense convolution. For small grids only."""

from collections.abc import Sequence
from dataclasses import replace

from torch import Tensor
from torch.nn import functional

from ..neighbours.reference import Window, read_at, to_dense


def sparse_conv(
    features: Tensor,
    weight: Tensor,
    coors: Tensor,
    shape: Sequence[int],
    window: Window,
    outputs: Tensor,
) -> Tensor:
    """The convolution of `features` at `coors`, read at the sites `outputs`."""
    samples = max([1, *(outputs[:, 0] + 1).tolist()])
    return read_at(window.convolve(to_dense(features, coors, shape, samples), weight), outputs)


def inverse_conv(
    features: Tensor,
    weight: Tensor,
    coors: Tensor,
    shape: Sequence[int],
    window: Window,
    originals: Tensor,
) -> Tensor:
    """From the outputs of `window`, at `coors` in `shape`, back to the sites `originals`."""
    samples = max([1, *(originals[:, 0] + 1).tolist()])
    # A stride may leave out the original grid's last cells. An empty cell more reaches them.
    room = [extra for _ in shape for extra in (0, 1)]
    grid = functional.pad(to_dense(features, coors, shape, samples), room)
    back = replace(window, transposed=not window.transposed)
    return read_at(back.convolve(grid, weight), originals)
