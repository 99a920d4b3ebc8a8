"""Internal: conversions between points, cell coordinates and cell keys."""
