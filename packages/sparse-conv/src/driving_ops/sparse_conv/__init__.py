"""Sparse convolution and pooling, as calls and as spconv's modules. Submodules are internal."""

from ._runtime.pickled_paths import publish
from .modules.containers import SparseModule, SparseSequential
from .modules.convolution_kinds import (
    SparseConv2d,
    SparseConv3d,
    SparseConvTranspose2d,
    SparseConvTranspose3d,
    SparseInverseConv2d,
    SparseInverseConv3d,
    SubMConv2d,
    SubMConv3d,
)
from .modules.pooling import SparseMaxPool2d, SparseMaxPool3d
from .modules.tensor import SparseConvTensor
from .neighbours.api import conv_map, submanifold_map
from .neighbours.neighbour_map import NeighbourMap
from .sparse_conv.api import sparse_conv
from .sparse_max_pool.api import sparse_max_pool

__version__ = "0.1.0"
__all__ = [
    "NeighbourMap",
    "SparseConv2d",
    "SparseConv3d",
    "SparseConvTensor",
    "SparseConvTranspose2d",
    "SparseConvTranspose3d",
    "SparseInverseConv2d",
    "SparseInverseConv3d",
    "SparseMaxPool2d",
    "SparseMaxPool3d",
    "SparseModule",
    "SparseSequential",
    "SubMConv2d",
    "SubMConv3d",
    "conv_map",
    "sparse_conv",
    "sparse_max_pool",
    "submanifold_map",
]

publish(__name__, __all__)
