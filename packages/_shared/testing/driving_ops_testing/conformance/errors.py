"""Tells an error that a package raises on purpose from one that merely has the same type."""

import re
import traceback

DOCUMENTED = (TypeError, ValueError, IndexError)
_RULE_AND_VALUE = re.compile(r"\bmust\b.*\bgot\b", re.DOTALL)


def assert_deliberate(error: Exception) -> None:
    """It states a rule and the value received, unlike "too many values to unpack"."""
    origin = traceback.extract_tb(error.__traceback__)[-1]
    is_ours = "/driving_ops/" in origin.filename
    if not (is_ours and _RULE_AND_VALUE.search(str(error))):
        raise AssertionError(f"an accidental {error!r}, from {origin.filename}") from error
