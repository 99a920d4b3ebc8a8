"""The public `unique_voxel`."""

from typing import NamedTuple

from torch import Tensor

from .._runtime import checks
from .._runtime.torch_internals import register_named_tuple
from . import function


class UniqueVoxels(NamedTuple):
    num_voxels: int
    uni_voxels: Tensor
    uni_indices: Tensor
    argsort_indices: Tensor
    uni_argsort_indices: Tensor


register_named_tuple(UniqueVoxels, "driving_ops.voxelize.UniqueVoxels")


def unique_voxel(voxels: Tensor) -> UniqueVoxels:
    """Groups points by their int32 or int64 keys `[N]`, such as `point_to_voxel` gives.

    Returns a named tuple, in which the keys keep their dtype and the indices are int32:
        num_voxels: M, the number of distinct keys that are not negative.
        uni_voxels: `[M]` those keys, rising.
        uni_indices: `[M]` where each begins in the stable sort of all keys, negative ones included.
        argsort_indices: `[N]` that sort's permutation.
        uni_argsort_indices: `[M]` the first point that has each key.
    """
    checks.tensors(voxels=voxels)
    keys, starts, order, first_points = function.unique_voxel(voxels)
    return UniqueVoxels(keys.shape[0], keys, starts, order, first_points)
