"""What OpenPCDet's Voxel R-CNN, PV-RCNN++ and DSVT need besides the ops of its other models."""

from typing import Any

from torch import Tensor

from ..calls import places, vector_pool
from ..calls.voxel_query import voxel_query
from ..hooks import Names

_STACK = "pcdet.ops.pointnet2.pointnet2_stack"


def fill_voxel_query(
    M: int, Z: int, Y: int, X: int, nsample: int, radius: float, *ranges_and_tensors: Any
) -> None:
    *ranges, new_xyz, xyz, new_coords, point_indices, out = ranges_and_tensors
    sizes = [int(reach) for reach in ranges], float(radius), int(nsample)
    out.copy_(voxel_query(*sizes, xyz, new_xyz, new_coords, point_indices))


def fill_places(group_inds: Tensor, out: Tensor) -> None:
    """The library numbers a group's members in whatever order its threads arrive."""
    if group_inds.ndim != 1:
        raise ValueError(f"group_inds must be [N], got shape {list(group_inds.shape)}")
    out.copy_(places.places_in_groups(group_inds))


REPLACED: dict[str, Names] = {
    "pcdet.ops.ingroup_inds.ingroup_inds_cuda": {"forward": fill_places},
    rf"{_STACK}\.pointnet2_stack_cuda": {"voxel_query_wrapper": fill_voxel_query},
    # The Python around these binaries repeats a search until its scratch is large enough.
    rf"{_STACK}\.pointnet2_utils": {
        "three_nn_for_vector_pool_by_two_step": vector_pool.three_nn_for_vector_pool,
        "ThreeNNForVectorPoolByTwoStep.apply": vector_pool.three_nn_for_vector_pool,
        "vector_pool_with_voxel_query_op": vector_pool.vector_pool,
        "VectorPoolWithVoxelQuery.apply": vector_pool.vector_pool,
    },
}
