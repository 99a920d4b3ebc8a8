"""The overlap of rotated boxes, seen from above or in 3D."""
