"""Point grouping, sampling, neighbour search and interpolation. Submodules are internal."""

from ._runtime.pickled_paths import keep_old_paths, publish
from .ball_query.api import ball_query
from .furthest_point_sample.api import furthest_point_sample, furthest_point_sample_with_dist
from .group_points.api import gather_points, group_points, grouping_operation, npu_group_points
from .knn.api import knn, three_nn
from .query_and_group.api import GroupAll, QueryAndGroup
from .three_interpolate.api import three_interpolate

__version__ = "0.3.0"
__all__ = [
    "GroupAll",
    "QueryAndGroup",
    "ball_query",
    "furthest_point_sample",
    "furthest_point_sample_with_dist",
    "gather_points",
    "group_points",
    "grouping_operation",
    "knn",
    "npu_group_points",
    "three_interpolate",
    "three_nn",
]

publish(__name__, __all__)
keep_old_paths(
    __name__,
    {
        "grouping.functional": [gather_points, group_points, grouping_operation, npu_group_points],
        "layers.modules": [GroupAll, QueryAndGroup],
        "neighbours.functional": [ball_query, knn],
        "sampling.functional": [furthest_point_sample],
    },
)
