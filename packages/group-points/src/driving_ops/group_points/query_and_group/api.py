"""`QueryAndGroup` and `GroupAll`: the grouping modules of a PointNet++ set-abstraction layer."""

from typing import SupportsIndex

import torch
from torch import Tensor, nn

from .._runtime import checks
from .._runtime.dtypes import sum_dtype
from ..ball_query.api import ball_query
from ..ball_query.function import check_radii
from ..clouds import check_count
from ..group_points.function import group_after_op, group_op
from ..knn.api import knn

_OFF_BY_DEFAULT = (
    "return_grouped_xyz",
    "normalize_xyz",
    "uniform_sample",
    "return_unique_cnt",
    "return_grouped_idx",
)


class QueryAndGroup(nn.Module):
    """Finds each centre's neighbours and collects their offsets and features.

    Args:
        max_radius: of the `ball_query`, or None to take the nearest points by `knn`.
        sample_num: `S`, the size of a group.
        min_radius: of the `ball_query`.
        use_xyz: the result starts with three channels of offsets from the centre.
        return_grouped_xyz: also return the neighbours' own coordinates, `[B, 3, M, S]`.
        normalize_xyz: divide the offsets by `max_radius`.
        uniform_sample: fill a short group with random picks of its members, from torch's generator.
        return_unique_cnt: also return each group's number of distinct members, float32 `[B, M]`.
            It needs `uniform_sample`.
        return_grouped_idx: also return the neighbours' indices, int32 `[B, M, S]`.
    """

    def __init__(
        self,
        max_radius: float | None,
        sample_num: SupportsIndex,
        min_radius: float = 0.0,
        use_xyz: bool = True,
        return_grouped_xyz: bool = False,
        normalize_xyz: bool = False,
        uniform_sample: bool = False,
        return_unique_cnt: bool = False,
        return_grouped_idx: bool = False,
    ) -> None:
        super().__init__()
        self.max_radius = None if max_radius is None else checks.real("max_radius", max_radius)
        self.sample_num = checks.integer("sample_num", sample_num)
        self.min_radius = checks.real("min_radius", min_radius)
        self.use_xyz = use_xyz
        self.return_grouped_xyz = return_grouped_xyz
        self.normalize_xyz = normalize_xyz
        self.uniform_sample = uniform_sample
        self.return_unique_cnt = return_unique_cnt
        self.return_grouped_idx = return_grouped_idx
        check_count("sample_num", self.sample_num, 1)
        if self.max_radius is not None:
            check_radii(self.min_radius, self.max_radius)
        elif normalize_xyz:
            raise ValueError("normalize_xyz needs a max_radius to divide by, got None")
        if return_unique_cnt and not uniform_sample:
            raise ValueError(f"return_unique_cnt needs uniform_sample=True, got {uniform_sample}")

    def forward(
        self, points_xyz: Tensor, center_xyz: Tensor, features: Tensor | None = None
    ) -> Tensor | tuple[Tensor, ...]:
        """Groups `[B, N, 3]` points and their `[B, C, N]` features around `[B, M, 3]` centres.

        Returns:
            `[B, 3 + C, M, S]` in the dtype of `features`, or of `points_xyz` if there are none.
            Offsets are rounded to it only after the subtraction. Requested extras follow in a
            tuple: coordinates, counts, indices. With `N = 0` everything is zero.
        """
        _check_points("points_xyz", points_xyz, features)
        checks.tensors(center_xyz=center_xyz)
        checks.shapes(
            ("points_xyz", points_xyz, ("B", "N", 3)), ("center_xyz", center_xyz, ("B", "M", 3))
        )
        indices = self._neighbours(points_xyz, center_xyz)
        counts = None
        if self.uniform_sample:
            indices, counts = _refill_at_random(indices)
        # Index 0 needs a point, so an empty cloud gets one of zeros, with every centre on it. A
        # traced graph takes this branch too, since it may be given an empty cloud later.
        if not checks.known_true(points_xyz.shape[1] > 0):
            has_points = _zero_appended(indices.new_ones(points_xyz.shape[1]), 0)[0] > 0
            points_xyz = _zero_appended(points_xyz, 1)
            center_xyz = torch.where(has_points, center_xyz, 0)
            features = None if features is None else _zero_appended(features, 2)
            counts = None if counts is None else counts * has_points

        if self.use_xyz:
            dtype = points_xyz.dtype if features is None else features.dtype
            offsets = self._offsets(points_xyz, center_xyz, indices, dtype)
            result = offsets if features is None else group_after_op(offsets, features, indices)
        elif features is None:
            raise ValueError("features must be a tensor when use_xyz is False, got None")
        else:
            result = group_op(features, indices)

        extras = [group_op(points_xyz.transpose(1, 2), indices)] if self.return_grouped_xyz else []
        extras += [counts.float()] if counts is not None and self.return_unique_cnt else []
        extras += [indices] if self.return_grouped_idx else []
        return (result, *extras) if extras else result

    def _neighbours(self, points_xyz: Tensor, center_xyz: Tensor) -> Tensor:
        if self.max_radius is None:
            return knn(self.sample_num, points_xyz, center_xyz).transpose(1, 2).contiguous()
        return ball_query(self.min_radius, self.max_radius, self.sample_num, points_xyz, center_xyz)

    def _offsets(
        self, points_xyz: Tensor, center_xyz: Tensor, indices: Tensor, dtype: torch.dtype
    ) -> Tensor:
        checks.feature_dtype("points_xyz", points_xyz)
        checks.feature_dtype("center_xyz", center_xyz)
        wide = sum_dtype(dtype, points_xyz.dtype, center_xyz.dtype)
        neighbours = group_op(points_xyz.to(dtype=wide).mT, indices)
        # Not in place: selective checkpointing may have saved the op's result.
        offsets = neighbours - center_xyz.to(dtype=wide).mT.unsqueeze(3)
        if self.normalize_xyz and self.max_radius is not None:
            # CUDA would multiply by the reciprocal of a Python number.
            offsets = offsets / offsets.new_full((), self.max_radius)
        return offsets.to(dtype=dtype)

    def extra_repr(self) -> str:
        names = ["max_radius", "sample_num", "min_radius", "use_xyz"]
        names += [flag for flag in _OFF_BY_DEFAULT if getattr(self, flag)]
        return ", ".join(f"{name}={getattr(self, name)}" for name in names)


class GroupAll(nn.Module):
    """Makes the whole cloud one group. With `use_xyz`, coordinates come before the features."""

    def __init__(self, use_xyz: bool = True) -> None:
        super().__init__()
        self.use_xyz = use_xyz

    def forward(
        self, xyz: Tensor, new_xyz: Tensor | None, features: Tensor | None = None
    ) -> Tensor:
        """Joins `[B, N, 3]` points and their `[B, C, N]` features; `new_xyz` is not used.

        Returns:
            `[B, 3 + C, 1, N]` in the wider dtype of the two, or only the features without
            `use_xyz`. Without features it is the coordinates, whatever `use_xyz` says.
        """
        _check_points("xyz", xyz, features)
        parts = [xyz.transpose(1, 2)] if self.use_xyz or features is None else []
        parts += [] if features is None else [features]
        dtype = torch.promote_types(parts[0].dtype, parts[-1].dtype)
        # Autocast on CPU refuses to join tensors of the other half type.
        with torch.autocast("cpu", enabled=False):
            return torch.cat([part.to(dtype=dtype) for part in parts], 1).unsqueeze(2).contiguous()

    def extra_repr(self) -> str:
        return f"use_xyz={self.use_xyz}"


def _check_points(name: str, xyz: Tensor, features: Tensor | None) -> None:
    checks.tensors(**{name: xyz})
    checks.float_dtype(name, xyz)
    if features is None:
        checks.shapes((name, xyz, ("B", "N", 3)))
        return
    checks.tensors(features=features)
    checks.feature_dtype("features", features)
    checks.shapes((name, xyz, ("B", "N", 3)), ("features", features, ("B", "C", "N")))
    if features.device != xyz.device:
        raise ValueError(
            f"features must be on the device of {name}, {xyz.device}, got {features.device}"
        )


def _zero_appended(values: Tensor, dim: int) -> Tensor:
    """`values` with one more slice of zeros along `dim`."""
    # torch 2.6 refuses to `pad` some empty tensors, and autocast may refuse `cat`.
    shape = list(values.shape)
    shape[dim] += 1
    longer = values.new_zeros(shape)
    longer.narrow(dim, 0, values.shape[dim]).copy_(values)
    return longer


def _refill_at_random(indices: Tensor) -> tuple[Tensor, Tensor]:
    """Groups with their padding redrawn, and their numbers of distinct members."""
    # Both searches list distinct members and then pad with one value, so repeats of the last
    # entry tell how much padding there is.
    size = indices.shape[2]
    counts = size + 1 - (indices == indices[..., -1:]).sum(2, keepdim=True)
    slots = torch.arange(size, device=indices.device)
    draws = torch.randint_like(indices, checks.MAX_ITEMS) % counts
    return indices.gather(2, torch.where(slots < counts, slots, draws)), counts.squeeze(2)
