"""A fixed number of points from each box, with their features."""
