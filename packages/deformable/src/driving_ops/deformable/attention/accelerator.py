"""`multi_scale_deformable_attn` on CUDA and the NPU."""

from . import map_grad  # noqa: F401 - registers `value_grad`
