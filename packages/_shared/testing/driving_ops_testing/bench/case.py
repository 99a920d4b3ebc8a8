"""How a package's benchmarks/cases.py describes what to time."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ..scans import Scans


@dataclass(frozen=True)
class Workload:
    """The scans to build inputs from, and how.

    scale: multiplies the number of points; the work to be done grows no faster than that.
    skewed: every point falls in one cell, box or neighbourhood.
    """

    scans: Scans
    scale: int = 1
    skewed: bool = False


@dataclass(frozen=True)
class Case:
    """One call at a published model's size.

    make: CPU inputs: tensors, or pytrees of them. If any has `requires_grad`, a training step is
        timed as well.
    ours: the public call, taking those inputs.
    plain: plain-PyTorch forms by name, which run on any device and must give our result. The first
        is the one that our answer is checked against.
    libraries: other CPU libraries by name. They are only timed, as their conventions differ.
    tiny: inputs of a few elements, to time the cost of a call itself and to rehearse the hardware
        run. The plain forms must take them too.
    awkward: by name, functions that turn the inputs into ones on which a search might turn
        quadratic. These are only timed; the package's tests check the results on such inputs.
    slow_to_simulate: it would take the NPU's simulator minutes, which runs it only with --full.
    """

    name: str
    make: Callable[[Workload], tuple[Any, ...]]
    ours: Callable[..., Any]
    plain: dict[str, Callable[..., Any]]
    tiny: Callable[[], tuple[Any, ...]]
    libraries: dict[str, Callable[..., Any]] = field(default_factory=dict)
    awkward: dict[str, Callable[..., tuple[Any, ...]]] = field(default_factory=dict)
    slow_to_simulate: bool = False
