"""BEV pooling as BEVFusion and DrivingSDK ship it."""

from functools import partial

from driving_ops.bev_pool import bev_pool, bev_pool_v2, bev_pool_v3, splat
from driving_ops_testing.bench.incumbent import (
    Arguments,
    Incumbent,
    alike,
    bevfusion_ops,
    mx_driving,
)
from driving_ops_testing.bench.timing import Call


def _mx_v3_on_rows(call: Arguments) -> Call:
    shape = [call.B, call.D, call.H, call.W, call.feat.shape[1]]
    cells = call.geom_feat.int()
    return partial(mx_driving().bev_pool_v3, None, call.feat, None, None, cells, shape)


def _mx_v3_on_plan(call: Arguments) -> Call:
    ranks_bev, ranks_depth, ranks_feat = call.plan.ranks()[:3]
    batch, channels, *grid = splat(**vars(call)).shape
    ranks, shape = (ranks_depth, ranks_feat, ranks_bev), [batch, *grid, channels]
    return partial(mx_driving().bev_pool_v3, call.depth, call.feat, *ranks, shape)


INCUMBENTS = [
    Incumbent("BEVFusion", ["cuda"], bev_pool, alike(bevfusion_ops, "bev_pool")),
    # Its bev_pool takes maps of up to 256 x 256 cells, so larger ones go to its v3.
    Incumbent("mx_driving v3", ["npu"], bev_pool, _mx_v3_on_rows),
    Incumbent("mx_driving", ["npu"], bev_pool_v2, alike(mx_driving, "bev_pool_v2")),
    Incumbent("mx_driving", ["npu"], bev_pool_v3, alike(mx_driving, "bev_pool_v3")),
    Incumbent("mx_driving v3", ["npu"], splat, _mx_v3_on_plan),
]
