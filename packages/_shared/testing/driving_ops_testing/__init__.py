"""What the packages' tests, benchmarks and the demo share. Never shipped."""
