"""Sparse convolution and pooling, as calls and as spconv's modules. Submodules are internal."""

from ._runtime.pickled_paths import publish
from .neighbours.api import conv_map, submanifold_map
from .neighbours.neighbour_map import NeighbourMap
from .sparse_conv.api import sparse_conv
from .sparse_max_pool.api import sparse_max_pool

__version__ = "0.1.0"
__all__ = ["NeighbourMap", "conv_map", "sparse_conv", "sparse_max_pool", "submanifold_map"]

publish(__name__, __all__)
