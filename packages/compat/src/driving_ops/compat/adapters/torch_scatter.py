"""The modules of torch_scatter 2.1.2, where it is absent or does not load."""

from importlib import import_module
from types import ModuleType

from .. import catalog
from ..calls import scatter
from ..hooks import Adapter, is_stand_in
from ..mx_driving_layout import any_of

_SERVED = {
    "scatter": scatter.scatter,
    "scatter_add": scatter.scatter_sum,
    "scatter_sum": scatter.scatter_sum,
    "scatter_mean": scatter.scatter_mean,
    "scatter_max": scatter.scatter_max,
    "scatter_min": scatter.scatter_min,
}
_UNSERVED = catalog.OPS["torch_scatter"][catalog.MISSING]


def _bind_calls_over_their_modules(package: ModuleType) -> None:
    """Three calls are named as their modules, whose first import would otherwise replace them."""
    if is_stand_in(package):
        for name in ("scatter", "segment_coo", "segment_csr"):
            setattr(package, name, getattr(import_module(f"torch_scatter.{name}"), name))


def _keep_geometrics_own_forms(typing: ModuleType) -> None:
    """PyTorch Geometric would leave its own forms for calls that the stand-in lacks."""
    if vars(typing).get("WITH_TORCH_SCATTER") and is_stand_in(typing.torch_scatter):
        vars(typing).update(WITH_TORCH_SCATTER=False, torch_scatter=object)


ADAPTER = Adapter(
    stand_ins={
        "torch_scatter": {
            **_SERVED,
            "__all__": [*_SERVED, *_UNSERVED.split()],
            "__path__": [],  # hides the files of a build that does not load
            "__version__": "2.1.2",
        },
        "torch_scatter.scatter": {**_SERVED, "broadcast": scatter.broadcast},
        "torch_scatter.utils": {"broadcast": scatter.broadcast},
    },
    edits={
        "torch_scatter": _bind_calls_over_their_modules,
        "torch_geometric.typing": _keep_geometrics_own_forms,
    },
    missing={rf".+\.{any_of(_UNSERVED)}": "It needs a build of torch-scatter for this torch"},
)
