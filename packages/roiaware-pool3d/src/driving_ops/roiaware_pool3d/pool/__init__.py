"""Pooling of point features into a grid of cells in each box."""
