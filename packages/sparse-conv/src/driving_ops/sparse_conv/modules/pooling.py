"""The public pooling modules."""

from torch import Tensor

from ..neighbours.neighbour_map import NeighbourMap
from ..neighbours.sizes import Sizes
from ..sparse_max_pool.api import sparse_max_pool
from .layer import SparseLayer


class SparseMaxPool(SparseLayer):
    _axes: int

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        indice_key: str | None = None,
        algo: object = None,
        record_voxel_count: bool = False,
        name: str | None = None,
    ) -> None:
        sizes = kernel_size, kernel_size if stride is None else stride, padding, dilation
        super().__init__(self._axes, *sizes, indice_key, algo, record_voxel_count, name)

    def _compute(self, features: Tensor, neighbours: NeighbourMap) -> Tensor:
        return sparse_max_pool(features, neighbours)


class SparseMaxPool3d(SparseMaxPool):
    """The maximum over the sites under the kernel. `stride` defaults to `kernel_size`."""

    _axes = 3


class SparseMaxPool2d(SparseMaxPool):
    """`SparseMaxPool3d` on a plane."""

    _axes = 2
