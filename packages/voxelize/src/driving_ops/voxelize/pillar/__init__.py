"""Internal: pillar features scattered into a map."""
