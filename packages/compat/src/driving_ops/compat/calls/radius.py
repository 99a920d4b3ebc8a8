"""DrivingSDK's radius graph in plain PyTorch, since `ball_query` stops at three axes."""

import operator

import torch
from torch import Tensor

from .checks import require_index_dtype, require_tensors
from .nearby import block_size
from .precision import at_least_float32


def _cloud_sizes(name: str, starts: Tensor, rows: int) -> Tensor:
    require_index_dtype(name, starts)
    values = starts.tolist() if starts.ndim == 1 else []
    if values[:1] != [0] or values[-1] != rows or values != sorted(values):
        raise ValueError(f"{name} must rise from 0 to the {rows} points, got {starts}")
    return starts.diff().long()


def radius(
    x: Tensor, y: Tensor, ptr_x: Tensor, ptr_y: Tensor, r: float, max_num_neighbors: int
) -> Tensor:
    """int32 [2, E]: each row of `y`, with the first rows of its cloud in `x` nearer than `r`."""
    require_tensors(x=x, y=y, ptr_x=ptr_x, ptr_y=ptr_y)
    if x.ndim != 2 or y.shape[1:] != x.shape[1:]:
        raise ValueError(f"x must be [N, D] and y [M, D], got {list(x.shape)} and {list(y.shape)}")
    if not r >= 0:
        raise ValueError(f"r must be at least 0, got {r}")
    if (limit := operator.index(max_num_neighbors)) < 0:
        raise ValueError(f"max_num_neighbors must be at least 0, got {limit}")
    sizes_x, sizes_y = _cloud_sizes("ptr_x", ptr_x, len(x)), _cloud_sizes("ptr_y", ptr_y, len(y))
    if len(ptr_y) != len(ptr_x):
        raise ValueError(f"ptr_y must have the {len(ptr_x)} entries of ptr_x, got {len(ptr_y)}")
    edges = [ptr_x.new_empty(2, 0, dtype=torch.int32)]
    if not len(x) or not len(y):
        return edges[0]

    cloud = torch.repeat_interleave(sizes_y, output_size=len(y))
    starts, sizes, width = ptr_x.long()[cloud], sizes_x[cloud], int(sizes_x.max())
    x, y = at_least_float32(x.detach()), at_least_float32(y.detach())
    # For each axis and row, that row and those after it, as many as the largest cloud has.
    windows = torch.nn.functional.pad(x.T, (0, width)).unfold(1, width, 1)
    places, squared_r = torch.arange(width, device=x.device), x.new_tensor(float(r)).square()
    step = max(block_size(x) // width, 1)
    for first in range(0, len(y), step):
        block = slice(first, first + step)
        squared = x.new_zeros(len(y[block]), width)
        for window, centres in zip(windows, y[block].T, strict=True):
            squared += (window.index_select(0, starts[block]) - centres[:, None]).square_()
        is_near = (squared < squared_r) & (places < sizes[block, None])
        row, place = (is_near & (is_near.cumsum(1) <= limit)).nonzero().T
        edges.append(torch.stack([first + row, starts[block][row] + place]).int())
    return torch.cat(edges, 1)
