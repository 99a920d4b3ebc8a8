"""The modules of torch_scatter 2.1.2, where it is absent or does not load."""

from importlib import import_module
from types import ModuleType

from ..calls import scatter
from ..hooks import Adapter
from ..mx_driving_layout import any_of

_SERVED = {
    "scatter": scatter.scatter,
    "scatter_add": scatter.scatter_sum,
    "scatter_sum": scatter.scatter_sum,
    "scatter_mean": scatter.scatter_mean,
    "scatter_max": scatter.scatter_max,
    "scatter_min": scatter.scatter_min,
}
_UNSERVED = """
    scatter_mul scatter_std scatter_logsumexp scatter_softmax scatter_log_softmax
    segment_csr segment_sum_csr segment_add_csr segment_mean_csr segment_min_csr segment_max_csr
    segment_coo segment_sum_coo segment_add_coo segment_mean_coo segment_min_coo segment_max_coo
    gather_csr gather_coo
"""


def _hide_modules_behind_their_calls(package: ModuleType) -> None:
    """Three calls are named as their modules, whose first import would otherwise replace them."""
    if vars(package).get("scatter") is scatter.scatter:
        for name in ("scatter", "segment_coo", "segment_csr"):
            setattr(package, name, getattr(import_module(f"torch_scatter.{name}"), name))


ADAPTER = Adapter(
    stand_ins={
        "torch_scatter": {
            **_SERVED,
            "__all__": [*_SERVED, *_UNSERVED.split()],
            "__path__": [],  # hides the files of a build that does not load
            "__version__": "2.1.2",
        },
        "torch_scatter.scatter": _SERVED,
        "torch_scatter.utils": {"broadcast": scatter.broadcast},
    },
    edits={"torch_scatter": _hide_modules_behind_their_calls},
    missing={rf".+\.{any_of(_UNSERVED)}": "It needs a build of torch-scatter for this torch"},
)
