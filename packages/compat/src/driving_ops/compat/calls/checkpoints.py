"""Lets a library's own loader read NumPy's numbers and strings, with `weights_only` on."""

import pickle
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NoReturn

import numpy as np
from torch import serialization

_PLAIN_DTYPES = {type(np.dtype(code)) for code in "?efdFDSU" + np.typecodes["AllInteger"]}
_LOADING = threading.RLock()  # torch has one list of what is allowed, for all threads


def refusal(what: str) -> pickle.UnpicklingError:
    return pickle.UnpicklingError(
        f"a checkpoint may hold only weights, numbers and strings, got {what}"
    )


# NumPy's own constructors can make object arrays from raw bytes, and so point anywhere in memory.
def _plain_dtype(code: str, *align_and_copy: bool) -> Any:
    dtype = np.dtype(code, copy=True)
    if type(dtype) not in _PLAIN_DTYPES:
        raise refusal(f"NumPy's dtype {dtype}")
    return dtype


def _array_to_fill(*kind_shape_and_code: object) -> Any:
    return np.empty(0)


def _array_class(*arguments: object) -> NoReturn:
    raise refusal("a call to numpy.ndarray")


def _scalar(dtype: Any, data: bytes) -> Any:
    return np.ndarray((), _plain_dtype(dtype), data)[()]


_NUMPY = {
    "builtins.bytes": lambda: b"",  # the data of an empty array
    "numpy.dtype": _plain_dtype,
    "numpy.ndarray": _array_class,
    # NumPy 2 renamed `core`, and a file may come from either side of that.
    **{f"numpy.{core}.multiarray._reconstruct": _array_to_fill for core in ("core", "_core")},
    **{f"numpy.{core}.multiarray.scalar": _scalar for core in ("core", "_core")},
    # torch fills in an object only if its class is allowed. A pickle cannot spell these names.
    **{f"\n{kind}": kind for kind in (np.ndarray, *_PLAIN_DTYPES)},
}


def _name(allowed: Any) -> str:
    is_named = isinstance(allowed, tuple)
    return str(allowed[1]) if is_named else f"{allowed.__module__}.{allowed.__qualname__}"


@contextmanager
def allowing(more: Mapping[str, Any]) -> Iterator[None]:
    """Allows NumPy's data, and `more` by their pickled names. Also serves as a decorator."""
    with _LOADING:
        taken = set(map(_name, serialization.get_safe_globals()))  # the user's own choices stand
        added = [(value, name) for name, value in {**_NUMPY, **more}.items() if name not in taken]
        with serialization.safe_globals(list(added)):
            yield
