"""The public `SplatPlan`."""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.fx._pytree import register_pytree_flatten_spec
from torch.utils import _pytree as pytree

from ..arguments import check_extent
from . import function

# A change to the stored state raises this, and keeps every earlier format loading.
_FORMAT = 1
_TABLES = ("point_cells", "ranks_depth", "ranks_feat", "interval_cells", "interval_offsets")


class SplatPlan:
    """The index work of `splat` for one batch of frustums. Made by `plan_splat`; immutable.

    A plan is a pytree, pickles, and loads with `torch.load(weights_only=True)`.
    """

    def __init__(self, tables: Iterable[Tensor], grid: Iterable[int]) -> None:
        # All int32. Shapes follow from the frustum and the grid alone, so the tails are padding.
        (
            self._point_cells,  # [B, N, depths, h, w] flat cells of the whole batch, or -1
            self._ranks_depth,  # [points] sorted by cell, then -1
            self._ranks_feat,  # [points] their pixels, then -1
            self._interval_cells,  # [K] occupied cells, rising, then the cell count
            self._interval_offsets,  # [K + 1] where each begins in the ranks, then the last's end
        ) = tables
        self._grid = tuple(grid)  # Z, Y, X

    @property
    def _tables(self) -> list[Tensor]:
        ranks = self._ranks_depth, self._ranks_feat
        return [self._point_cells, *ranks, self._interval_cells, self._interval_offsets]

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
        if not isinstance(plans, Iterable):
            raise TypeError(f"plans must be a list of SplatPlans, got {type(plans).__name__}")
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
            cells = plan._point_cells
            check_extent("the joined plan's B, Z, Y, X", (batch + cells.shape[0], *plan._grid))
            parts.append(torch.where(cells < 0, cells, cells + batch * math.prod(plan._grid)))
            batch += cells.shape[0]
        return sorted_plan(torch.cat(parts), given[0]._grid)

    def _layout(self) -> tuple[object, ...]:
        cells = self._point_cells
        return tuple(cells.shape[1:]), self._grid, cells.device

    def __repr__(self) -> str:
        cells = self._point_cells
        return (
            f"SplatPlan(frustum={tuple(cells.shape)}, grid={self._grid}, device='{cells.device}')"
        )

    def __getstate__(self) -> dict[str, Any]:
        return {
            "format": _FORMAT,
            "grid": self._grid,
            **dict(zip(_TABLES, self._tables, strict=True)),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format"] != _FORMAT:
            raise ValueError(
                f"a stored SplatPlan must have format {_FORMAT}, got {state['format']!r}: "
                "upgrade driving-ops-bev-pool, or call plan_splat again"
            )
        SplatPlan.__init__(self, [state[name] for name in _TABLES], state["grid"])


# Pickles and saved exports name the class, so they must use the path that is kept for good.
SplatPlan.__module__ = "driving_ops.bev_pool"
torch.serialization.add_safe_globals([SplatPlan])
pytree.register_pytree_node(
    SplatPlan,
    lambda plan: (plan._tables, plan._grid),
    SplatPlan,
    serialized_type_name="driving_ops.bev_pool.SplatPlan",
    to_dumpable_context=list,
    from_dumpable_context=tuple,
    flatten_with_keys_fn=lambda plan: (
        [(pytree.GetAttrKey(f"_{name}"), getattr(plan, f"_{name}")) for name in _TABLES],
        plan._grid,
    ),
)
# Exported programs of older torch look here instead.
register_pytree_flatten_spec(SplatPlan, lambda plan, _: plan._tables)


def check_plan(name: str, plan: object) -> None:
    if not isinstance(plan, SplatPlan):
        raise TypeError(f"{name} must be a SplatPlan, got {type(plan).__name__}")


def sorted_plan(point_cells: Tensor, grid: tuple[int, ...]) -> SplatPlan:
    cell_count = point_cells.shape[0] * grid[0] * grid[1] * grid[2]
    return SplatPlan((point_cells, *function.sort_points(point_cells, cell_count)), grid)
