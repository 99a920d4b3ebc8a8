"""Point grouping, sampling and neighbour search. Submodules are internal."""

from .group_points.api import gather_points, group_points, grouping_operation, npu_group_points
from .query_and_group.api import GroupAll, QueryAndGroup
from .knn.api import ball_query, knn
from .furthest_point_sample.api import furthest_point_sample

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
