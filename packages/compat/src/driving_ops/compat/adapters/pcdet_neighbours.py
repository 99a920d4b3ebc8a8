"""What OpenPCDet's Voxel R-CNN, PV-RCNN++ and DSVT need besides the ops of its other models."""

from typing import Any

from ..binaries import unless_served_by
from ..calls import places, vector_pool
from ..calls.voxel_query import voxel_query

_INGROUP = "pcdet.ops.ingroup_inds.ingroup_inds_cuda"
_STACK = "pcdet.ops.pointnet2.pointnet2_stack.pointnet2_stack_cuda"


def fill_voxel_query(
    M: int, Z: int, Y: int, X: int, nsample: int, radius: float, *ranges_and_tensors: Any
) -> None:
    *ranges, new_xyz, xyz, new_coords, point_indices, out = ranges_and_tensors
    sizes = [int(reach) for reach in ranges], float(radius), int(nsample)
    out.copy_(voxel_query(*sizes, xyz, new_xyz, new_coords, point_indices))


# The Python around these two binaries repeats a search until its scratch is large enough.
_VECTOR_POOLING = {
    "three_nn_for_vector_pool_by_two_step": vector_pool.three_nn_for_vector_pool,
    "ThreeNNForVectorPoolByTwoStep.apply": vector_pool.three_nn_for_vector_pool,
    "vector_pool_with_voxel_query_op": vector_pool.vector_pool,
    "VectorPoolWithVoxelQuery.apply": vector_pool.vector_pool,
}

EDITS = {
    _INGROUP: unless_served_by(_INGROUP, {"forward": places.fill_places}),
    _STACK: unless_served_by(_STACK, {"voxel_query_wrapper": fill_voxel_query}),
    "pcdet.ops.pointnet2.pointnet2_stack.pointnet2_utils": unless_served_by(
        _STACK, _VECTOR_POOLING
    ),
}
