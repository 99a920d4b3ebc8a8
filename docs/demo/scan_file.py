"""Reads a user's scan, or says why it cannot be read."""

from pathlib import Path

import numpy as np
import torch
from pypcd4.pypcd4 import PointCloud
from torch import Tensor

from .raw_rows import CONVERT, read_raw

_OTHER_SUFFIXES = (".ply", ".las", ".laz", ".npz", ".pt", ".pkl", ".zip", ".gz", ".bag")
_OTHER_HEADERS = {b"ply\n": "PLY", b"ply\r": "PLY", b"LASF": "LAS", b"PK\3\4": "ZIP"}
_PCD_HEADERS = (b"# .PCD", b"VERSION")


def read_points(path: Path, columns: int | None) -> Tensor:
    """float32 `[N, 3 or more]`, without the points whose position is not finite."""
    if columns is not None and columns < 3:
        raise ValueError(f"--columns must be at least 3, for x, y and z, got {columns}")
    with path.open("rb") as file:
        start = file.read(256)
    if start.startswith(b"\x93NUMPY"):
        rows = _read_npy(path)
    elif path.suffix.lower() == ".pcd" or start.startswith(_PCD_HEADERS):
        rows = _read_pcd(path)
    elif kind := _other_format(path, start):
        raise ValueError(f"{path} is a {kind} file, which the demo does not read: {CONVERT}")
    else:
        rows = read_raw(path, columns)
    if columns not in (None, rows.shape[1]):
        raise ValueError(f"{path} has {rows.shape[1]} columns, not {columns}: leave out --columns")
    return rows[rows[:, :3].isfinite().all(1)]


def _other_format(path: Path, start: bytes) -> str | None:
    if path.suffix.lower() in _OTHER_SUFFIXES:
        return path.suffix[1:].upper()
    letters = "".join(start.removeprefix(b"\xef\xbb\xbf").decode("latin-1").split())
    is_text = len(start) >= 16 and letters.isascii() and letters.isprintable()
    return _OTHER_HEADERS.get(start[:4], "text" if is_text else None)


def _read_npy(path: Path) -> Tensor:
    array = np.load(path)
    is_table = array.ndim == 2 and array.dtype.kind in "fiu"
    # More columns than rows is most likely a cloud stored as [3, N].
    if not is_table or not 3 <= array.shape[1] <= len(array):
        raise ValueError(f"{path} holds {array.dtype} of shape {list(array.shape)}: {CONVERT}")
    return torch.from_numpy(array.astype(np.float32, order="C"))


def _read_pcd(path: Path) -> Tensor:
    """x, y and z, wherever they stand among the fields, and then the others."""
    try:
        cloud = PointCloud.from_path(path)
    except Exception as error:  # pypcd4 passes on whatever its parsers raise
        raise ValueError(f"{path} is not a whole PCD file: {error}") from error
    axes = ["x", "y", "z"]
    if not set(axes) <= set(cloud.fields):
        raise ValueError(f"{path} must have the fields x, y and z, got {list(cloud.fields)}")
    array = cloud.numpy(axes + [field for field in cloud.fields if field not in axes])
    if len(array) != cloud.points:
        raise ValueError(f"{path} is not a whole PCD file: {len(array)} of {cloud.points} points")
    return torch.from_numpy(array.astype(np.float32, order="C"))
