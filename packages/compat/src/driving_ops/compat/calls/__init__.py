"""Calls that several libraries share. Parameters have the names that callers pass."""
