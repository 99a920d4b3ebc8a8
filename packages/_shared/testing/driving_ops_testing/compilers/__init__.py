"""Compiles kernels for chips that are not present, and keeps the results on disk."""
