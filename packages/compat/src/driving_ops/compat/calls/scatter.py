"""torch_scatter's reductions, whose conventions DrivingSDK's also follow."""

import math
import operator

import torch
from torch import Tensor
from torch.nn import functional

from .checks import require_indices, require_tensors
from .groups import first_maxima, reduce_rows
from .precision import at_least_float32


def broadcast(src: Tensor, other: Tensor, dim: int) -> Tensor:
    """`src` in the shape of `other`. A vector lies along `dim`, and others on the first axes."""
    before = [1] * (dim % other.ndim if src.ndim == 1 else 0)
    after = [1] * (other.ndim - src.ndim - len(before))
    return src.reshape([*before, *src.shape, *after]).expand(other.shape)


def _spread_index(src: Tensor, index: Tensor, dim: int) -> Tensor:
    if not -src.ndim <= dim < src.ndim:
        raise IndexError(f"dim must be an axis of src {list(src.shape)}, got {dim}")
    try:
        return broadcast(index, src, dim)
    except RuntimeError:
        rule = f"broadcast to src {list(src.shape)} along dim {dim}"
        raise ValueError(f"index must {rule}, got shape {list(index.shape)}") from None


def result_size(src: Tensor, dim: int, out: Tensor | None, dim_size: int | None) -> int | None:
    """The result's size along `dim`, unless that is left to the index."""
    if out is None:
        if dim_size is not None and operator.index(dim_size) < 0:
            raise ValueError(f"dim_size must not be negative, got {dim_size}")
        return None if dim_size is None else operator.index(dim_size)
    require_tensors(src=src, out=out)
    if out.dtype != src.dtype:
        raise TypeError(f"out must have src's dtype {src.dtype}, got {out.dtype}")
    if out.ndim != src.ndim or out.movedim(dim, 0).shape[1:] != src.movedim(dim, 0).shape[1:]:
        rule = f"have src's shape {list(src.shape)} except along dim {dim}"
        raise ValueError(f"out must {rule}, got {list(out.shape)}")
    return out.shape[dim]


class _Rows:
    """A scatter along any axis, as one of whole rows.

    The axes along which the index only repeats become the columns. Each position on the other axes
    is a lane, with groups of its own.
    """

    def __init__(
        self, src: Tensor, index: Tensor, dim: int, out: Tensor | None, dim_size: int | None
    ) -> None:
        require_tensors(src=src, index=index)
        if src.dtype == torch.bool or src.is_complex():
            raise TypeError(f"src must have an integer or float dtype, got {src.dtype}")
        dim = operator.index(dim)
        index = _spread_index(src, index, dim)
        dim %= src.ndim
        others = [axis for axis in range(src.ndim) if axis != dim]
        columns = [axis for axis in others if index.stride(axis) == 0 and src.shape[axis]]
        lanes = [axis for axis in others if axis not in columns]
        self._order = [*lanes, dim, *columns]
        self._lanes, self._columns = (
            [src.shape[axis] for axis in axes] for axes in (lanes, columns)
        )

        index = index.permute(self._order)
        for _ in columns:
            index = index[..., 0]
        self._size = require_indices("index", index, result_size(src, dim, out, dim_size))
        lane = torch.arange(math.prod(self._lanes), device=src.device).view(*self._lanes, 1)
        self.groups = (lane * self._size + index).flatten()
        self.count = lane.numel() * self._size

    def of(self, tensor: Tensor) -> Tensor:
        return tensor.permute(self._order).reshape(-1, math.prod(self._columns))

    def restored(self, rows: Tensor) -> Tensor:
        moved = rows.view(*self._lanes, self._size, *self._columns)
        return moved.movedim(list(range(moved.ndim)), self._order).contiguous()


def _total(
    src: Tensor, index: Tensor, dim: int, out: Tensor | None, dim_size: int | None, is_mean: bool
) -> Tensor:
    rows = _Rows(src, index, dim, out, dim_size)
    terms = rows.of(at_least_float32(src) if src.is_floating_point() else src)
    total = reduce_rows(terms, rows.groups, rows.count, "sum")
    if out is not None:
        total = total + rows.of(out)
    if is_mean:
        members = rows.groups.new_zeros(rows.count)
        members.index_add_(0, rows.groups, torch.ones_like(rows.groups))
        rounding = None if src.is_floating_point() else "floor"
        total = total.div(members.clamp(min=1)[:, None], rounding_mode=rounding)
    result = rows.restored(total.to(src.dtype))
    return result if out is None else out.copy_(result)


def _extreme(
    src: Tensor, index: Tensor, dim: int, out: Tensor | None, dim_size: int | None, is_min: bool
) -> tuple[Tensor, Tensor]:
    def keys(values: Tensor) -> Tensor:
        if not is_min:
            return values.detach()
        return -values.detach() if values.is_floating_point() else ~values  # -128 has no negative

    rows = _Rows(src, index, dim, out, dim_size)
    values, length = rows.of(src), src.shape[dim]
    if out is None:
        limits = torch.finfo(src.dtype) if src.is_floating_point() else torch.iinfo(src.dtype)
        floor = values.new_full((), limits.min).expand(rows.count, values.shape[1])
    else:
        floor = keys(rows.of(out))
    winners = first_maxima(keys(values), rows.groups, floor)
    # No row wins twice, so only the added row of zeros has a gradient whose order could matter.
    result = rows.restored(functional.pad(values, (0, 0, 0, 1)).gather(0, winners))
    if len(values) > length:  # there are several lanes
        winners = torch.where(winners < len(values), winners % length, length)
    positions = rows.restored(winners)
    if out is not None:
        result = out.copy_(torch.where(positions < length, result, out))
    return result, positions


def scatter_sum(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> Tensor:
    return _total(src, index, dim, out, dim_size, is_mean=False)


def scatter_mean(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> Tensor:
    """What `out` holds is added to the sum but not counted. Integers are rounded down."""
    return _total(src, index, dim, out, dim_size, is_mean=True)


def scatter_max(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> tuple[Tensor, Tensor]:
    """The maxima, and where along `dim` the first of each is.

    A value counts only if it is above `out`, or without that above the dtype's lowest finite one,
    so NaN never does. If none counts, the result is `out` or zero, at position `src.shape[dim]`.
    """
    return _extreme(src, index, dim, out, dim_size, is_min=False)


def scatter_min(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> tuple[Tensor, Tensor]:
    return _extreme(src, index, dim, out, dim_size, is_min=True)


def scatter(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    reduce: str = "sum",
) -> Tensor:
    if reduce in ("sum", "add", "mean"):
        return _total(src, index, dim, out, dim_size, is_mean=reduce == "mean")
    if reduce in ("min", "max"):
        return _extreme(src, index, dim, out, dim_size, is_min=reduce == "min")[0]
    if reduce == "mul":
        raise NotImplementedError("reduce='mul' needs a build of torch-scatter for this torch")
    raise ValueError(f"reduce must be 'sum', 'add', 'mean', 'min' or 'max', got {reduce!r}")
