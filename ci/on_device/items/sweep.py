"""Times each case's kernels with other tile lengths and warp counts."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pytest

from driving_ops_testing.backend import Backend
from driving_ops_testing.bench.case import Case
from driving_ops_testing.bench.device_time import kernel_seconds
from driving_ops_testing.bench.passes import Passes, differing_share
from driving_ops_testing.bench.retiling import retiled

from ..progress import device_works
from .cases import CASES, hardware, inputs_of

# Factors for the tiles and the warps. Over twice the work for a thread takes long to compile, and
# spills registers.
_SETTINGS = [
    (tiles, warps) for tiles in (1, 0.5, 2, 0.25, 4) for warps in (1, 0.5, 2) if tiles <= 2 * warps
]
# Tiles can change the order of a sum, and with it the rare winner of a near tie.
_MOST_DIFFERING = 1e-5


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    has_warps = Backend(metafunc.config.getoption("backend")).kind == "cuda"
    metafunc.parametrize(
        ("case", "tiles", "warps"),
        [
            pytest.param(case, tiles, warps, id=f"{case.name}-tiles_x{tiles}-warps_x{warps}")
            for case in CASES
            for tiles, warps in _SETTINGS
            if has_warps or warps == 1
        ],
    )


def other_tiling(
    case: Case,
    tiles: float,
    warps: float,
    backend: Backend,
    warming_up: bool,
    record_property: Callable[[str, object], None],
) -> None:
    if not backend.accelerated:
        pytest.skip("the C++ kernels have no tiles to sweep")
    inputs = inputs_of(case, backend)
    step = partial(Passes, partial(case.ours, *inputs), inputs)
    expected = step()  # also imports every module that is about to be changed
    with retiled(1, 1) as shipped:
        step()
    row: dict[str, Any] = {
        "case": case.name,
        "hardware": hardware(backend),
        "setting": f"tiles x{tiles}, warps x{warps}",
        "shipped": tiles == warps == 1,
    }
    with retiled(tiles, warps) as launches:
        try:
            found = step()
        except Exception as error:  # a kernel need not work with tiles that it is never given
            if row["shipped"] or not device_works(backend):
                raise
            record_property("figures", row | {"problem": f"{error!r}"[-200:]})
            return
        if launches == shipped and not row["shipped"]:
            pytest.skip("the setting changes no launch")
        row["launches"] = {kernel: "; ".join(sorted(seen)) for kernel, seen in launches.items()}
        share = differing_share(
            (expected.results, expected.gradients), (found.results, found.gradients)
        )
        if share > _MOST_DIFFERING:
            assert not row["shipped"], "two runs gave different results"
            row["problem"] = f"{share:.3%} of the results change"
        elif not warming_up:
            seconds = kernel_seconds(
                lambda: [run() for run in found.calls.values()], backend.device
            )
            row["kernel_ms"] = {kernel: time * 1e3 for kernel, time in seconds.items()}
    record_property("figures", row)
