"""Reads a user's scan, or says why it cannot be read."""

import math
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from driving_ops_testing.scans import read_scan

_OTHER_SUFFIXES = (".pcd", ".ply", ".las", ".laz", ".npz", ".pt", ".pkl", ".zip", ".gz", ".bag")
_OTHER_HEADERS = {
    b"ply\n": "PLY",
    b"ply\r": "PLY",
    b"# .P": "PCD",
    b"LASF": "LAS",
    b"PK\3\4": "ZIP",
}
_LONGEST_CYCLE = 16  # rows, which finds files of up to as many columns
_CONVERT = "save its points with numpy.save, as [N, 3 or more] with x, y, z first"


def read_points(path: Path, columns: int | None) -> Tensor:
    """float32 `[N, 3 or more]`, without the points whose position is not finite."""
    if columns is not None and columns < 3:
        raise ValueError(f"--columns must be at least 3, for x, y and z, got {columns}")
    with path.open("rb") as file:
        start = file.read(256)
    if start.startswith(b"\x93NUMPY"):
        rows = _read_npy(path, columns)
    elif kind := _other_format(path, start):
        raise ValueError(f"{path} is a {kind} file, which the demo does not read: {_CONVERT}")
    else:
        rows = _read_raw(path, columns)
    return rows[rows[:, :3].isfinite().all(1)]


def _other_format(path: Path, start: bytes) -> str | None:
    if path.suffix.lower() in _OTHER_SUFFIXES:
        return path.suffix[1:].upper()
    letters = "".join(start.removeprefix(b"\xef\xbb\xbf").decode("latin-1").split())
    is_text = len(start) >= 16 and letters.isascii() and letters.isprintable()
    return _OTHER_HEADERS.get(start[:4], "text" if is_text else None)


def _read_npy(path: Path, columns: int | None) -> Tensor:
    array = np.load(path)
    is_table = array.ndim == 2 and array.dtype.kind in "fiu"
    # More columns than rows is most likely a cloud stored as [3, N].
    if not is_table or not 3 <= array.shape[1] <= len(array):
        raise ValueError(f"{path} holds {array.dtype} of shape {list(array.shape)}: {_CONVERT}")
    if columns not in (None, array.shape[1]):
        raise ValueError(f"{path} has {array.shape[1]} columns, not {columns}: leave out --columns")
    return torch.from_numpy(array.astype(np.float32, order="C"))


def _read_raw(path: Path, columns: int | None) -> Tensor:
    """Rows of float32 with no header, so the values themselves must confirm the width."""
    size = path.stat().st_size
    if not size or size % (4 * (columns or 1)):
        raise ValueError(f"{path} has {size} bytes, not rows of {columns or 'some'} float32")
    values = read_scan(path, 1)
    if (values.isfinite() & (values.abs() > 1e15)).float().mean() > 0.02:
        raise ValueError(f"{path} does not hold float32 values; is it float64? If so, {_CONVERT}")
    if columns:
        if not _columns_line_up(rows := values.view(-1, columns)):
            raise ValueError(
                f"{path} does not look like rows of {columns} values, since each column mixes "
                f"different quantities: correct --columns, or {_CONVERT}"
            )
        return rows
    readings = [values.view(-1, width) for width in (4, 5) if len(values) % width == 0]
    readings = [rows for rows in readings if _is_kitti_or_nuscenes(rows)]
    if len(readings) != 1:
        raise ValueError(
            f"{path} is not clearly a KITTI or a nuScenes scan: pass --columns with the number of "
            "float32 values in a row"
        )
    return readings[0]


def _is_kitti_or_nuscenes(rows: Tensor) -> bool:
    extras = rows[:, 3:]  # reflectance, or intensity and ring number, all in [0, 255]
    return not ((extras < 0) | (extras >= 256)).any() and _columns_line_up(rows)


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
        shares = torch.stack([at_most[phase::cycle].mean(0) for phase in range(cycle)])
        by_chance = 2 / math.sqrt(len(rows) // cycle)
        if (shares.amax(0) - shares.amin(0)).max() > 0.3 + by_chance:
            return False
    return True


def _at_most_deciles(rows: Tensor) -> Tensor:
    """`[N, columns, 9]`: 1 where a value is at most that decile of its column."""
    deciles = rows.sort(0).values[torch.arange(1, 10) * len(rows) // 10]
    return (rows[..., None] <= deciles.T).float()
