"""Point grouping, sampling and neighbour search. Submodules are internal."""

from .grouping.functional import gather_points, group_points, grouping_operation, npu_group_points
from .layers.modules import GroupAll, QueryAndGroup
from .neighbours.functional import ball_query, knn
from .sampling.functional import furthest_point_sample

__version__ = "0.1.1"
__all__ = [
    "GroupAll",
    "QueryAndGroup",
    "ball_query",
    "furthest_point_sample",
    "gather_points",
    "group_points",
    "grouping_operation",
    "knn",
    "npu_group_points",
]
