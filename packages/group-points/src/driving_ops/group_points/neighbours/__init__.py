"""Ball query and k nearest neighbours."""
