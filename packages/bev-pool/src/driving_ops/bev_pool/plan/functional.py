"""The public `plan_splat` and `SplatPlan`."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils import _pytree as pytree

from .._runtime import checks
from ..arguments import Numbers, check_extent
from . import function
from .layout import TRUNCATES

# A change to the stored state raises this, and keeps every earlier format loading.
_FORMAT = 1


class _Tables(NamedTuple):
    """All int32. Shapes follow from the frustum and the grid alone, so the tails are padding."""

    point_cells: Tensor  # [B, N, depths, h, w] flat cells of the whole batch; -1 if dropped
    ranks_depth: Tensor  # [points] sorted by cell, then -1
    ranks_feat: Tensor  # [points] their pixels, then -1
    interval_cells: Tensor  # [K] occupied cells, rising, then the cell count
    interval_offsets: Tensor  # [K + 1] where each begins in the ranks, then where the last ends


class SplatPlan:
    """The index work of `splat` for one batch of frustums. Made by `plan_splat`; immutable.

    A plan is a pytree, pickles, and loads with `torch.load(weights_only=True)`.
    """

    def __init__(self, tables: Iterable[Tensor], grid: Iterable[int]) -> None:
        self._tables = _Tables(*tables)
        self._grid = tuple(grid)  # Z, Y, X

    def to(self, device: torch.device | str | int, non_blocking: bool = False) -> "SplatPlan":
        """The same plan on `device`."""
        if isinstance(device, (torch.dtype, Tensor)):
            raise TypeError(f"device must be a device, got {type(device).__name__}")
        moved = [table.to(device, non_blocking=non_blocking) for table in self._tables]
        return SplatPlan(moved, self._grid)

    def ranks(self) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
        """BEVDet's `(ranks_bev, ranks_depth, ranks_feat, interval_starts, interval_lengths)`.

        All are int32, sorted by cell and then by depth rank. Their lengths depend on the points,
        so this waits for an accelerator.
        """
        return function.plan_ranks(*self._tables)

    @staticmethod
    def cat(plans: Iterable["SplatPlan"]) -> "SplatPlan":
        """Joins plans of one grid, frustum shape and device along the batch, for a `collate_fn`."""
        given = list(plans)
        if not given:
            raise ValueError("plans must hold at least one SplatPlan, got none")
        parts, batch = [], 0
        for index, plan in enumerate(given):
            check_plan(f"plans[{index}]", plan)
            if plan._layout() != given[0]._layout():
                raise ValueError(
                    f"plans[{index}] must have the frustum shape, grid and device of plans[0], "
                    f"{given[0]._layout()}, got {plan._layout()}"
                )
            cells = plan._tables.point_cells
            check_extent("the joined plan's B, Z, Y, X", (batch + cells.shape[0], *plan._grid))
            parts.append(torch.where(cells < 0, cells, cells + batch * math.prod(plan._grid)))
            batch += cells.shape[0]
        return _sorted_plan(torch.cat(parts), given[0]._grid)

    def _layout(self) -> tuple[object, ...]:
        cells = self._tables.point_cells
        return tuple(cells.shape[1:]), self._grid, cells.device

    def __repr__(self) -> str:
        cells = self._tables.point_cells
        return (
            f"SplatPlan(frustum={tuple(cells.shape)}, grid={self._grid}, device='{cells.device}')"
        )

    def __getstate__(self) -> dict[str, Any]:
        return {"format": _FORMAT, "grid": self._grid, **self._tables._asdict()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format"] != _FORMAT:
            raise ValueError(
                f"a stored SplatPlan must have format {_FORMAT}, got {state['format']!r}: "
                "upgrade driving-ops-bev-pool, or call plan_splat again"
            )
        self._tables = _Tables(*[state[name] for name in _Tables._fields])
        self._grid = tuple(state["grid"])


# Pickles and saved exports name the class, so they must use the path that is kept for good.
SplatPlan.__module__ = "driving_ops.bev_pool"
torch.serialization.add_safe_globals([SplatPlan])
pytree.register_pytree_node(
    SplatPlan,
    lambda plan: (list(plan._tables), plan._grid),
    SplatPlan,
    serialized_type_name="driving_ops.bev_pool.SplatPlan",
    to_dumpable_context=list,
    from_dumpable_context=tuple,
    flatten_with_keys_fn=lambda plan: (
        [
            (pytree.GetAttrKey(f"_tables.{name}"), table)
            for name, table in plan._tables._asdict().items()
        ],
        plan._grid,
    ),
)


def check_plan(name: str, plan: object) -> None:
    if not isinstance(plan, SplatPlan):
        raise TypeError(f"{name} must be a SplatPlan, got {type(plan).__name__}")


def plan_splat(
    points: Tensor, voxel_size: Numbers, point_cloud_range: Numbers, *, rounding: str = "floor"
) -> SplatPlan:
    """Does the index work of `splat` once, for any number of forward and backward passes.

    The grid has `round((max - min) / size)` cells an axis, and a point's cell is
    `floor((p - min) / size)`, both in float32. Points outside the grid, NaN or infinite are
    dropped.

    Args:
        points: `[B, N, depths, h, w, 3]`, such as `frustum_points` gives.
        voxel_size: a cell's x, y and z extent.
        point_cloud_range: min x, y, z and then max x, y, z.
        rounding: `"trunc"` rounds toward zero instead, so that the first cell of each axis also
            takes points up to a cell below the grid. Lift-Splat-Shoot, BEVDet and BEVFusion
            checkpoints were trained that way.
    """
    checks.tensors(points=points)
    checks.choice("rounding", rounding, TRUNCATES)
    point_cells, grid = function.locate_points(
        points,
        checks.reals("voxel_size", voxel_size, 3),
        checks.reals("point_cloud_range", point_cloud_range, 6),
        rounding,
    )
    return _sorted_plan(point_cells, tuple(grid.shape[1:]))


def _sorted_plan(point_cells: Tensor, grid: tuple[int, ...]) -> SplatPlan:
    cell_count = point_cells.shape[0] * grid[0] * grid[1] * grid[2]
    return SplatPlan((point_cells, *function.sort_points(point_cells, cell_count)), grid)
