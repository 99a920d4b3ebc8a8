"""Gathering features by index, and the gradient of that."""
