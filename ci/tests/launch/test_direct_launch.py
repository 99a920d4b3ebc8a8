"""`launch` beside Triton's own launch, as the device's runtime sees the two."""

import sys
from unittest.mock import Mock, patch

import pytest
import torch
import triton
import triton.language as tl
from runtime.accelerator import launch as launching
from runtime.accelerator import triton_internals
from runtime.accelerator.jit import jit
from runtime.accelerator.kernel_types import OptionalPointer, Pointer
from runtime.accelerator.launch import launch
from runtime.accelerator.tiling import Split

HOOKS = triton.knobs.runtime if hasattr(triton, "knobs") else triton.compiler.CompiledKernel
VALUES, SPLIT = torch.ones(64), Split(tasks=6, programs=3, tasks_per_program=2)
USUAL = {"count": 40, "factor": 0.5, "LANES": 32, "shift": None, "values": VALUES}
# Each is compiled apart from `USUAL`.
VARIANTS = {
    "usual": {},
    "another dtype": {"values": VALUES.half()},
    "an unaligned tensor": {"values": VALUES[1:]},
    "an optional tensor": {"shift": torch.ones(1)},
    "another constant": {"LANES": 64},
}


@jit
def scale(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    values: Pointer,
    LANES: tl.constexpr,
    shift: OptionalPointer,
    count: tl.int64,
    factor: tl.float32,
) -> None:
    lanes = tl.arange(0, LANES)
    scaled = tl.load(values + lanes, mask=lanes < count) * factor
    if shift is not None:
        scaled += tl.load(shift)
    tl.store(values + lanes, scaled, mask=lanes < count)


@pytest.fixture(autouse=True)
def triton_runs(monkeypatch):
    """Counts the launches that go through Triton, starting with no variant known to `launch`."""
    monkeypatch.setattr(launching, "_DIRECT_LAUNCHES", {})
    monkeypatch.setattr(scale, "run", run := Mock(wraps=scale.run), raising=False)
    return run


def started(driver, *, by_triton=False, split=SPLIT, num_warps=4, **changes):
    arguments = USUAL | changes
    driver.layout = "iiPqf" if arguments["shift"] is None else "iiPPqf"
    if by_triton:
        is_cuda = driver.chip.kind == "cuda"
        options = {"num_warps": num_warps, "enable_fp_fusion": False} if is_cuda else {}
        scale[(split.programs,)](split.tasks, split.tasks_per_program, **arguments, **options)
    else:
        launch(scale, split, num_warps=num_warps, **arguments)
    assert len(driver.started) == 1
    return driver.started.pop()


def test_each_variant_starts_the_kernel_that_triton_does_with_its_arguments(driver, triton_runs):
    variants = list(VARIANTS.values())
    if driver.chip.kind == "cuda":
        variants.append({"num_warps": 1})
    first = [started(driver, **variant) for variant in variants]
    direct = [started(driver, **variant) for variant in variants]
    assert triton_runs.call_count == len(variants)
    assert first == direct == [started(driver, by_triton=True, **variant) for variant in variants]
    assert len({each.function for each in direct}) == len(variants)


@pytest.mark.parametrize("size", [1, 16, 17, 2**31 - 1])
def test_other_sizes_tensors_and_streams_start_directly(driver, triton_runs, monkeypatch, size):
    usual = started(driver)
    monkeypatch.setattr(driver, "stream", 77)
    values, count = torch.ones(8), size << 20
    changes = {"split": Split(size, 5, size), "values": values, "count": count, "factor": 1.0}
    direct = started(driver, **changes)
    assert triton_runs.call_count == 1
    assert direct == (usual.function, 5, 77, (size, size, values.data_ptr(), count, 1.0))
    assert direct == started(driver, by_triton=True, **changes)


@pytest.mark.parametrize("empty", [torch.ones(0), VALUES[8:8], torch.ones(3, 0)])
def test_an_empty_tensor_is_given_an_address(driver, empty):
    for _ in range(2):
        assert started(driver, values=empty).parameters[2] != 0


@pytest.mark.parametrize("name", ["launch_enter_hook", "launch_exit_hook"])
@pytest.mark.parametrize("launches_before", [0, 2])
def test_a_profilers_hook_sees_every_launch(
    driver, triton_runs, monkeypatch, name, launches_before
):
    for _ in range(launches_before):
        started(driver)
    hook = Mock()
    with monkeypatch.context() as hooked:
        if hasattr(getattr(HOOKS, name), "add"):
            hooked.setattr(getattr(HOOKS, name), "calls", [hook])
        else:
            hooked.setattr(HOOKS, name, staticmethod(hook))
        assert started(driver) == started(driver)
    assert hook.call_count == 2
    started(driver)
    started(driver)
    assert triton_runs.call_count == 3


def test_a_tensor_on_another_device_is_launched_there(driver, triton_runs, monkeypatch):
    usual = started(driver)
    monkeypatch.setattr(driver, "device", 1)
    module = Mock(device=lambda device: patch.object(driver, "device", device.index))
    monkeypatch.setattr(torch, "get_device_module", lambda _: module)
    assert started(driver) == started(driver) == usual
    assert triton_runs.call_count == 3


def test_a_direct_launch_makes_few_calls_before_the_launcher(driver):
    started(driver)
    launcher, calls = driver.launcher_cls.__call__.__code__, []

    def note(frame, event, _):
        if event in ("call", "c_call"):
            calls.append(frame.f_code)

    sys.setprofile(note)
    try:
        launch(scale, SPLIT, **USUAL)
    finally:
        sys.setprofile(None)
    assert calls.index(launcher) <= 10


def test_an_unchecked_release_keeps_to_tritons_own_launch(driver, triton_runs, monkeypatch):
    monkeypatch.setattr(triton_internals, "CHECKED_TRITONS", ())
    monkeypatch.setattr(triton_internals, "CHECKED_ASCEND_TRITONS", ())
    monkeypatch.setattr(triton_internals, "_is_checked", triton_internals._is_checked.__wrapped__)
    assert started(driver) == started(driver)
    assert triton_runs.call_count == 2
