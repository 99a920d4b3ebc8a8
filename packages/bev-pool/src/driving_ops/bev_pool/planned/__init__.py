"""Internal: `splat`."""
