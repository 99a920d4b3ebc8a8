"""The public `SplatPlan`."""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from .._runtime import checks, torch_internals
from .._runtime.operator import savable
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
    def _tables(self) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
        ranks = self._ranks_depth, self._ranks_feat
        return self._point_cells, *ranks, self._interval_cells, self._interval_offsets

    def to(self, device: torch.device | str | int, non_blocking: bool = False) -> "SplatPlan":
        """The same plan on `device`."""
        if isinstance(device, (torch.dtype, Tensor)):
            raise TypeError(f"device must be a device, got {type(device).__name__}")
        moved = [table.to(device, non_blocking=non_blocking) for table in self._tables]
        return _trainable_plan(moved, self._grid)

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
        missing = [name for name in ("grid", *_TABLES) if name not in state]
        if missing:
            raise ValueError(f"a stored SplatPlan must have every table, got none for {missing}")
        tables = [state[name] for name in _TABLES]
        if not torch_internals.loading_legacy_file():
            _check_stored(tables, state["grid"])
            tables[0] = savable(tables[0])
        SplatPlan.__init__(self, tables, state["grid"])


torch.serialization.add_safe_globals([SplatPlan])
torch_internals.register_tensor_holder(
    SplatPlan, "driving_ops.bev_pool.SplatPlan", [f"_{name}" for name in _TABLES], "_grid"
)


def check_plan(name: str, plan: object) -> None:
    if not isinstance(plan, SplatPlan):
        raise TypeError(f"{name} must be a SplatPlan, got {type(plan).__name__}")


def sorted_plan(point_cells: Tensor, grid: tuple[int, ...]) -> SplatPlan:
    checks.refuse_jit_trace("plan_splat or SplatPlan.cat")
    cell_count = point_cells.shape[0] * grid[0] * grid[1] * grid[2]
    return _trainable_plan([point_cells, *function.sort_points(point_cells, cell_count)], grid)


def _trainable_plan(tables: list[Tensor], grid: tuple[int, ...]) -> SplatPlan:
    """A plan made under `inference_mode` may be trained with later, which saves its cells."""
    point_cells, *sorted_tables = tables
    if not torch.compiler.is_compiling():
        point_cells = savable(point_cells)
    return SplatPlan([point_cells, *sorted_tables], grid)


def _check_stored(tables: list[Tensor], grid: object) -> None:
    """The forward pass reads the sorted tables and the backward pass the cells: they must agree."""
    try:
        checks.tensors(**dict(zip(_TABLES, tables, strict=True)))
        function.PlanRanks(*tables).check()
        sizes = tables[0].shape[0], *checks.integers("grid", grid, 3)
        check_extent("the batch size and grid", sizes)
    except (TypeError, ValueError) as error:
        raise ValueError(f"a stored SplatPlan is damaged: {error}") from None
    if type(tables[0]) is not Tensor or tables[0].is_meta:  # there are no values to compare
        return
    stored, cells_per_sample = [table.cpu() for table in tables], math.prod(sizes[1:])
    sample = torch.arange(sizes[0], device="cpu").view(-1, 1, 1, 1, 1)
    first, end = (sample * cells_per_sample).int(), ((sample + 1) * cells_per_sample).int()
    cells = torch.where((stored[0] >= first) & (stored[0] < end), stored[0], -1)
    expected = cells, *function.sort_points(cells, math.prod(sizes))
    for name, table, right in zip(_TABLES, stored, expected, strict=True):
        if not torch.equal(table, right):
            raise ValueError(
                f"a stored SplatPlan is damaged: {name} disagrees with the other tables or the "
                "grid. Call plan_splat again"
            )
