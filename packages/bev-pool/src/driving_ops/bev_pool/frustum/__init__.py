"""Internal: `frustum_points`."""
