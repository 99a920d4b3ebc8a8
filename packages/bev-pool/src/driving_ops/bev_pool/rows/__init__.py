"""Internal: `bev_pool`."""
