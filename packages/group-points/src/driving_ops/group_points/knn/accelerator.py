"""`knn` and `three_nn` on the NPU and CUDA."""

from torch import Tensor

from .._runtime.accelerator.device import device_limits
from .._runtime.accelerator.launch import launch
from .._runtime.accelerator.rows import point_planes
from .._runtime.origins import recentred
from . import function, kernels
from .function import Knn, ThreeNn
from .tiling import tile_knn


@function.knn_op.on_accelerator
def knn(call: Knn) -> Tensor:
    indices = call.allocate()
    _search(indices, None, call.k, call.xyz, call.center_xyz)
    return indices


@function.three_nn_op.on_accelerator
def three_nn(call: ThreeNn) -> tuple[Tensor, Tensor]:
    distances, indices = call.allocate()
    _search(indices, distances, 3, call.source, call.target)
    return distances, indices


def _search(
    indices: Tensor, distances: Tensor | None, count: int, xyz: Tensor, center_xyz: Tensor
) -> None:
    xyz, center_xyz = recentred(xyz, center_xyz)
    points, centres = xyz.flatten(0, 1), center_xyz.flatten(0, 1)
    clouds, centre_count = xyz.shape[0], centres.shape[0]
    limits = device_limits(indices.device)
    tiling = tile_knn(clouds, centre_count, count, limits)
    if limits.kind == "cuda":
        kernel, laid_out = kernels.warp_knn_kernel, {"center_xyz": centres.contiguous()}
    else:
        kernel, laid_out = kernels.tile_knn_kernel, {"centre_planes": point_planes(centres)}
    launch(
        kernel,
        tiling.split,
        result=indices,
        distances=distances,
        planes=point_planes(points),
        **laid_out,
        clouds=clouds,
        centres=centre_count,
        points=points.shape[0],
        count=count,
        CENTRES=tiling.tile_centres,
        POINTS=tiling.tile_points,
        SLOTS=tiling.tile_slots,
        num_warps=1,
    )
