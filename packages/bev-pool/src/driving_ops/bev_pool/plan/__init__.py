"""Internal: `plan_splat` and `SplatPlan`."""
