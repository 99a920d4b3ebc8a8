"""Point grouping, sampling and neighbour search. Submodules are internal."""

from ._runtime.moved import keep_old_paths
from .ball_query.api import ball_query
from .furthest_point_sample.api import furthest_point_sample
from .group_points.api import gather_points, group_points, grouping_operation, npu_group_points
from .knn.api import knn
from .query_and_group.api import GroupAll, QueryAndGroup

__version__ = "0.2.0"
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

keep_old_paths(
    __name__,
    {
        "grouping.functional": [gather_points, group_points, grouping_operation, npu_group_points],
        "layers.modules": [GroupAll, QueryAndGroup],
        "neighbours.functional": [ball_query, knn],
        "sampling.functional": [furthest_point_sample],
    },
)
