"""Internal: the distinct keys among voxel keys."""
