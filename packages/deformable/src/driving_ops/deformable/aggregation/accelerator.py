"""`deformable_aggregation` on CUDA and the NPU."""

from . import map_grad  # noqa: F401 - registers `features_grad`
