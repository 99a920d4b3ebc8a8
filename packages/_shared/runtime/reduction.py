"""The ways in which a group of rows becomes one row."""

# The codes that C++ kernels take. They match common_csrc's row_groups.h.
REDUCTIONS = {"max": 0, "mean": 1, "sum": 2}
