"""The benchmark cases of the package under test, and their inputs."""

from importlib import import_module
from typing import Any

import torch

from driving_ops_testing.backend import Backend
from driving_ops_testing.bench.case import Case, Workload
from driving_ops_testing.scans import real_scans, simulated_scans

CASES: list[Case] = import_module("cases").CASES

_latest: dict[str, tuple[Any, ...]] = {}


def inputs_of(case: Case, backend: Backend) -> tuple[Any, ...]:
    """On the device. Consecutive items share them, and an emulator gets the tiny ones."""
    if case.name not in _latest:
        _latest.clear()
        torch.manual_seed(0)
        made = case.tiny() if backend.emulated else case.make(_workload())
        _latest[case.name] = backend.put(made)
    return _latest[case.name]


def hardware(backend: Backend) -> str:
    if backend.device.type == "cpu":
        return backend.name
    return str(torch.get_device_module(backend.device).get_device_name())


def _workload() -> Workload:
    return Workload(real_scans() or simulated_scans())
