"""The definition of `splat`, in plain PyTorch."""

from torch import Tensor

from ..plan_splat.splat_plan import SplatPlan


def splat(depth: Tensor, feat: Tensor, plan: SplatPlan) -> Tensor:
    cells, grid = plan._point_cells, (len(depth), *plan._grid)
    kept = cells >= 0
    pixels = feat.unsqueeze(2).expand(*depth.shape, feat.shape[-1])
    terms = depth[kept][:, None] * pixels[kept]
    bev = terms.new_zeros(*grid, feat.shape[-1])
    return bev.flatten(0, 3).index_add(0, cells[kept], terms).view_as(bev).movedim(-1, 1)
