"""One feature row for each occupied cell."""
