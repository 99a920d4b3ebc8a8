"""Deformable attention, aggregation and convolution. Submodules are internal."""

from ._runtime.pickled_paths import publish
from .aggregation.api import deformable_aggregation
from .attention.api import multi_scale_deformable_attn
from .convolution.api import deform_conv2d

__version__ = "0.1.0"
__all__ = ["deform_conv2d", "deformable_aggregation", "multi_scale_deformable_attn"]

publish(__name__, __all__)
