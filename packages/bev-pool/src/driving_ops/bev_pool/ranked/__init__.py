"""Internal: `bev_pool_v2` and `bev_pool_v3`."""
