"""Reads rows of float32 with no header, so the values themselves must confirm type and width."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

CONVERT = "save its points with numpy.save, as [N, 3 or more] with x, y, z first"
_LONGEST_CYCLE = 16  # rows, which finds files of up to as many columns
_WIDTHS = range(3, _LONGEST_CYCLE + 1)
_OTHER_DTYPES = (np.float64, np.float16, np.int32)


def read_raw(path: Path, columns: int | None) -> Tensor:
    content = path.read_bytes()
    _refuse_other_dtypes(path, content)
    if not content or len(content) % (4 * (columns or 1)):
        raise ValueError(
            f"{path} has {len(content)} bytes, not rows of {columns or 'some'} float32"
        )
    values = _values(content, np.float32)
    if _is_column_after_column(values):
        raise ValueError(f"{path} holds all its x first, as [C, N]: transpose it, or {CONVERT}")
    if columns:
        if not _columns_line_up(rows := values.view(-1, columns)):
            raise ValueError(
                f"{path} does not look like rows of {columns} values, since each column mixes "
                f"different quantities: correct --columns, or {CONVERT}"
            )
        return rows
    readings = [values.view(-1, width) for width in (4, 5) if len(values) % width == 0]
    readings = [rows for rows in readings if _has_intensity(rows) and _columns_line_up(rows)]
    if len(readings) != 1:
        raise ValueError(
            f"{path} is not clearly rows of x, y, z, intensity and at most one more value: pass "
            "--columns with the number of float32 values in a row"
        )
    return readings[0]


def _values(content: bytes, dtype: type) -> Tensor:
    count = len(content) // np.dtype(dtype).itemsize
    return torch.from_numpy(np.frombuffer(content, dtype, count).copy()).float()


def _rows(values: Tensor, width: int) -> Tensor:
    return values[: len(values) // width * width].view(-1, width)


def _refuse_other_dtypes(path: Path, content: bytes) -> None:
    def holds_positions(dtype: type) -> bool:
        values = _values(content, dtype)
        return any(_are_positions(_rows(values, width)[:, :3]) for width in _WIDTHS)

    if len(content.strip(b"\0")) < 12 * _LONGEST_CYCLE or holds_positions(np.float32):
        return
    likely = next(filter(holds_positions, _OTHER_DTYPES), None)
    guess = f"; it looks like {likely.__name__}" if likely else ""
    raise ValueError(f"{path} does not hold positions in float32{guess}: {CONVERT}")


def _are_positions(xyz: Tensor) -> bool:
    """Bytes of another type give magnitudes that are absurd, or spread over many powers of ten."""
    magnitudes = [axis[axis.isfinite() & (axis != 0)].abs() for axis in xyz.T]
    deciles = [_deciles(axis) for axis in magnitudes if len(axis)]
    is_spread = any(axis[-1] > 1e4 * axis[0] or axis[-1] > 1e8 for axis in deciles)
    return not is_spread and sum(bool(axis[4] > 1e-2) for axis in deciles) >= 2


def _is_column_after_column(values: Tensor) -> bool:
    """True if the quantity changes along the file, and not with the place in a row of any width."""
    if len(values) < 64 * _LONGEST_CYCLE:
        return False
    at_most = _at_most_deciles(values[:, None])[:, 0]

    return _differ(at_most.chunk(8)) and not any(
        _differ([at_most[place::width] for place in range(width)]) for width in _WIDTHS
    )


def _has_intensity(rows: Tensor) -> bool:
    return not ((rows[:, 3] < 0) | (rows[:, 3] >= 256)).any()


def _columns_line_up(rows: Tensor) -> bool:
    """False if a column cycles through different quantities, as it does at a wrong width."""
    rows = rows[rows.isfinite().all(1)]
    if len(rows) < _LONGEST_CYCLE:
        return True
    # A lidar's own rings make cycles of 16 or 32 rows. Long cycles therefore count only when the
    # columns resemble each other, as they do if each one passes through x, y and z alike.
    columns = _at_most_deciles(rows.reshape(-1, 1)).view(len(rows), -1, 9).mean(0)
    are_alike = any(
        (columns - columns.roll(shift, 0)).abs().max() < 0.1 for shift in range(1, len(columns))
    )
    at_most = _at_most_deciles(rows)
    for cycle in range(2, _LONGEST_CYCLE + 1) if are_alike else (2, 3, 5):
        if _differ([at_most[phase::cycle] for phase in range(cycle)]):
            return False
    return True


def _differ(parts: Sequence[Tensor]) -> bool:
    """Whether parts of `_at_most_deciles` are too unlike to be samples of one quantity."""
    shares = torch.stack([part.mean(0) for part in parts])
    by_chance = 2 / math.sqrt(len(parts[-1]))
    return bool((shares.amax(0) - shares.amin(0)).max() > 0.3 + by_chance)


def _at_most_deciles(rows: Tensor) -> Tensor:
    """`[N, columns, 9]`: 1 where a value is at most that decile of its column."""
    return (rows[..., None] <= _deciles(rows).T).float()


def _deciles(values: Tensor) -> Tensor:
    return values.sort(0).values[torch.arange(1, 10) * len(values) // 10]
