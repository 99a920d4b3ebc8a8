"""The tables in which a neighbour map reaches the ops.

A table for M outputs and a kernel of K taps is int32 `[K + 1, M]`. Taps are numbered as a weight's
are, last axis fastest. `table[k, m]` is the input row that output m reads through tap k, or -1.

The last row lists every output once, in the order in which the device that made the table prefers
to work on them. It changes no result, so a backend may ignore it.

The `reverse` of a table leads from its outputs back to its inputs, through the same taps. A
submanifold map needs none: its reverse is the table itself with the taps mirrored.
"""

import torch
from torch import Tensor

from ._runtime import checks

# Far beyond any model's kernel. It bounds the work that an empty input can ask for.
MAX_TAPS = 2**16


def check_table(name: str, table: Tensor) -> None:
    checks.dtype(name, table, torch.int32)
    checks.shapes((name, table, ("taps + 1", "rows")))
    if checks.known_true(table.shape[0] < 2) or checks.known_true(table.shape[0] > MAX_TAPS + 1):
        raise ValueError(f"{name} must have 1 to {MAX_TAPS} taps, got {table.shape[0] - 1}")
    checks.fits_int32(f"the rows of {name}", table.shape[1])


def check_map(features: Tensor, table: Tensor, reverse: Tensor | None) -> None:
    """That both tables are well formed, and that `features` has a row for each input."""
    checks.feature_dtype("features", features)
    checks.shapes(("features", features, ("N", "C")))
    check_table("table", table)
    if reverse is not None:
        check_table("reverse", reverse)
        checks.shapes(("table", table, ("taps + 1", "M")), ("reverse", reverse, ("taps + 1", "N")))
    inputs = (table if reverse is None else reverse).shape[1]
    if checks.known_true(features.shape[0] != inputs):
        raise ValueError(
            f"features must have a row for each of the map's {inputs} input sites, "
            f"got {features.shape[0]}"
        )
