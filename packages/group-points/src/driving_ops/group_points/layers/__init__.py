"""The grouping modules of a PointNet++ set-abstraction layer."""
