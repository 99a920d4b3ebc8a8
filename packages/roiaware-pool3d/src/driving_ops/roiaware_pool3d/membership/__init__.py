"""Which boxes hold each point."""
