"""The points in a cube or a ball around each centre, in plain PyTorch and a block at a time."""

from collections.abc import Iterator
from typing import NamedTuple

from torch import Tensor

from .checks import require_index_dtype


class Block(NamedTuple):
    """Some centres, and every point that is near one of them."""

    centres: Tensor  # [m] rows
    points: Tensor  # [n] rows, rising
    is_near: Tensor  # [m, n]


def block_size(like: Tensor) -> int:
    """Pairs to test at once: what fits a processor's cache, or is worth waiting for a device."""
    return 2**20 if like.is_cpu else 2**24


def squared_lengths(x: Tensor, y: Tensor, z: Tensor) -> Tensor:
    return x * x + y * y + z * z  # `sum` would add in another order on each device


def stacked_clouds(counts: Tensor) -> list[slice]:
    ends = counts.cumsum(0).tolist()
    return [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]


def _finite_rows(name: str, xyz: Tensor, counts: Tensor) -> list[Tensor]:
    """For each cloud, the rows of `xyz` whose coordinates are all finite."""
    if xyz.shape[1:] != (3,):
        raise ValueError(f"{name} must be [N, 3], got shape {list(xyz.shape)}")
    require_index_dtype(f"the counts of {name}", counts)
    if counts.sum() != len(xyz) or (counts < 0).any():
        rule = f"be at least 0 and add up to its {len(xyz)} rows"
        raise ValueError(f"the counts of {name} must {rule}, got {counts.tolist()}")
    is_finite = xyz.isfinite().all(1)
    return [is_finite[cloud].nonzero()[:, 0] + cloud.start for cloud in stacked_clouds(counts)]


def blocks(
    xyz: Tensor, counts: Tensor, new_xyz: Tensor, new_counts: Tensor, reach: float, ball: bool
) -> Iterator[Block]:
    """For stacked clouds. Borders count as inside, and a centre is in one block at most.

    The centres are halved along their widest axis until few points are left within their reach.
    """
    if not reach > 0:
        raise ValueError(f"max_neighbour_distance must be positive, got {reach}")
    if len(counts) != len(new_counts):
        sizes = f"{len(counts)} and {len(new_counts)}"
        raise ValueError(f"points and centres must have as many clouds, got {sizes}")
    clouds = _finite_rows("new_xyz", new_xyz, new_counts), _finite_rows("support_xyz", xyz, counts)
    waiting = [pair for pair in zip(*clouds, strict=True) if len(pair[0])]
    squared_reach = xyz.new_tensor(reach).square()
    while waiting:
        centres, points = waiting.pop()
        here, there = new_xyz[centres], xyz[points]
        low, high = here.aminmax(dim=0)
        points = points[((low - there <= reach) & (there - high <= reach)).all(1)]
        if len(centres) * len(points) > block_size(xyz) and len(centres) > 1:
            order = here[:, (high - low).argmax()].argsort(stable=True)
            waiting += [(half, points) for half in centres[order].chunk(2)]
        elif len(points):
            axes = zip(xyz[points].T.contiguous(), here.T, strict=True)
            x, y, z = ((ends - starts[:, None]).abs_() for ends, starts in axes)
            if ball:
                yield Block(centres, points, squared_lengths(x, y, z) <= squared_reach)
            else:
                yield Block(centres, points, x.clamp_min_(y).clamp_min_(z) <= reach)
