"""npu-simulated catches what it claims to catch, in real kernels and in damaged final IR."""

import dataclasses
import re

import pytest
import torch
from runtime.accelerator.launch import launch
from runtime.accelerator.tiling import Split

from driving_ops_testing.chips import CHIPS
from driving_ops_testing.compare import assert_identical
from driving_ops_testing.compilers import ascend
from driving_ops_testing.compilers.tools import CompileError
from driving_ops_testing.emulation.state import STATE, InstructionCounts
from driving_ops_testing.simulated import programs

ONE_TASK = Split(tasks=1, programs=1, tasks_per_program=1)
SIX_TASKS = Split(tasks=6, programs=1, tasks_per_program=6)


@pytest.fixture(autouse=True)
def _simulated(backend):
    if backend.name != "npu-simulated":
        pytest.skip("is about npu-simulated")
    yield
    programs.loaded.cache_clear()


@pytest.fixture
def damage(monkeypatch):
    """`damage(pattern, replacement)` changes the final IR of what is launched next."""
    compile_variant = ascend.compile_variant

    def install(pattern, replacement="", count=0):
        def damaged(variant, release):
            compiled = compile_variant(variant, release)
            code, changes = re.subn(pattern, replacement, compiled.code, count=count)
            if not changes:
                raise LookupError(f"the final IR has no {pattern}")
            return dataclasses.replace(compiled, code=code)

        monkeypatch.setattr(ascend, "compile_variant", damaged)
        programs.loaded.cache_clear()

    return install


def list_runs(kernels, negated):
    keys = torch.cat([torch.arange(-6, 0), torch.arange(250) // 5]).int()
    starts = torch.zeros(50, dtype=torch.int32)
    launch(kernels.list_runs, ONE_TASK, starts=starts, keys=keys, NEGATED=negated)
    assert STATE.dry_run or starts.tolist() == list(range(6, 256, 5)), "wrong starts"


def scaled(kernels):
    values = torch.randn(6 * 128)
    result = torch.empty_like(values)
    launch(kernels.scale_rows, SIX_TASKS, result=result, values=values)
    assert_identical(result, values * 3 + 1)


def test_a_mask_of_plain_comparisons_is_right(kernels):
    list_runs(kernels, negated=False)


@pytest.mark.parametrize(
    "chip", [chip for chip in CHIPS if chip.kind == "npu"], ids=lambda c: c.name
)
def test_compiling_refuses_a_scalar_from_a_packed_mask(kernels, device_log, chip):
    with STATE.changed(dry_run=True):
        list_runs(kernels, negated=True)
    for release in ascend.releases_for(chip.name):
        with pytest.raises(CompileError, match="one lane of a packed mask"):
            ascend.compile_variant(device_log.launches[0].variant(chip), release)


def test_a_scalar_from_a_packed_mask_would_be_wrong(kernels, monkeypatch):
    monkeypatch.setattr(ascend, "_MASK_ELEMENT", re.compile("nothing is refused"))
    # Which of the two it is depends on how this machine reads a byte as a boolean.
    with pytest.raises(AssertionError, match=r"out-of-bounds store|wrong starts"):
        list_runs(kernels, negated=True)


@pytest.mark.parametrize(
    ("first", "then", "fault"),
    [
        ("MTE2", "V", "PIPE_V reads .* PIPE_MTE2 may still be writing"),
        ("V", "MTE3", "PIPE_MTE3 reads .* PIPE_V may still be writing"),
        ("MTE3", "(V|MTE2)", "PIPE_(V|MTE2) writes .* may still be"),
    ],
)
def test_a_deleted_wait_is_caught(kernels, damage, first, then, fault):
    scaled(kernels)
    damage(rf".*_flag\[<PIPE_{first}>, <PIPE_{then}>.*")
    with pytest.raises(AssertionError, match=f"a missing wait: {fault}"):
        scaled(kernels)


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        (r"pipe_barrier\[<PIPE_V>\]", "PIPE_V reads .* PIPE_V may still be writing"),
        (r"set_flag\[<PIPE_MTE2>, <PIPE_V>", "a hang: PIPE_V waits for a flag"),
        (r"wait_flag\[<PIPE_MTE3>.*EVENT_ID0", "a flag is left set"),
    ],
)
def test_any_other_deleted_line_is_caught(kernels, damage, line, fault):
    damage(f".*{line}.*")
    with pytest.raises(AssertionError, match=fault):
        scaled(kernels)


def test_a_flag_that_is_set_twice_is_caught(kernels, damage):
    damage(r".*set_flag.*\n", r"\g<0>\g<0>", count=1)
    with pytest.raises(AssertionError, match="sets a flag twice"):
        scaled(kernels)


def move_buffers(damage, address):
    damage(
        r"(%\w+ = hivm.hir.pointer_cast)\(%\w+\)",
        lambda cast: (
            f"%at{cast.start()} = arith.constant {address} : i64\n{cast[1]}(%at{cast.start()})"
        ),
    )


def test_a_buffer_past_the_end_is_caught(kernels, damage):
    move_buffers(damage, 192 * 1024 - 256)
    with pytest.raises(AssertionError, match="out of the unified buffer's bounds"):
        scaled(kernels)


def test_a_misaligned_buffer_is_caught(kernels, damage):
    move_buffers(damage, 2)
    with pytest.raises(AssertionError, match="misaligned operand"):
        scaled(kernels)


def test_the_padding_of_an_int64_load_needs_a_barrier(kernels):
    values = torch.arange(8) * 10
    with pytest.raises(AssertionError, match=r"PIPE_S reads .* PIPE_V may still be writing"):
        launch(kernels.divide_wide, ONE_TASK, values=values.clone(), count=5, PLAIN=True)
    launch(kernels.divide_wide, ONE_TASK, values=values, count=5, PLAIN=False)
    assert values.tolist() == [0, 2, 4, 6, 8, -1, -1, -1]


def test_a_scalar_that_was_stored_is_reloaded_past_the_cache(kernels, damage):
    counter = torch.zeros(1, dtype=torch.int32)
    launch(kernels.count_up, SIX_TASKS, counter=counter)
    assert counter.item() == 6
    damage("disableDCache = 0 : i32, ")
    with pytest.raises(AssertionError, match="read from the cache"):
        launch(kernels.count_up, SIX_TASKS, counter=counter)


def test_a_reload_must_wait_for_the_store(kernels, damage):
    damage(r".*(<PIPE_ALL>|<PIPE_MTE3>, <PIPE_S>).*")
    with pytest.raises(AssertionError, match="PIPE_S reads a tensor's element, which PIPE_MTE3"):
        launch(kernels.count_up, SIX_TASKS, counter=torch.zeros(1, dtype=torch.int32))


def test_an_instruction_without_a_model_is_refused(kernels):
    values = torch.ones(64)
    with pytest.raises(AssertionError, match=r"no model of this instruction \(VBS32.f32 in sort"):
        launch(kernels.combine, ONE_TASK, result=values, left=values, right=values, HOW="sort")


def test_an_atomic_store_is_refused(kernels):
    lowest = torch.zeros(4, dtype=torch.int32)
    with pytest.raises(AssertionError, match="no model of an atomic store"):
        launch(kernels.lower_at, ONE_TASK, lowest=lowest, index=lowest.clone())


def test_an_operation_without_a_model_is_refused(kernels, damage):
    damage("hivm.hir.set_mask_norm", "hivm.hir.set_ctrl true at ctrl[48]")
    with pytest.raises(CompileError, match=r"no model of hivm\.hir\.set_ctrl"):
        scaled(kernels)


def test_instructions_are_counted(kernels, device_log):
    scaled(kernels)
    # The compiler puts a barrier before each store, and one at the end.
    assert device_log.counts() == InstructionCounts(
        vector=6 * 2, repeats=6 * 2 * 2, copies=6 * 2, copied_bytes=6 * 2 * 512, waits=6 + 1
    )


def test_scalars_are_counted_over_all_programs(kernels, device_log):
    counter = torch.zeros(1, dtype=torch.int32)
    launch(kernels.count_up, SIX_TASKS, counter=counter)
    launch(kernels.number_programs, Split(4, 4, 1), result=torch.empty(4), stride=1)
    assert [launch.counts.global_scalars for launch in device_log.launches] == [6, 0]
    assert [launch.counts.buffer_scalars for launch in device_log.launches] == [6, 4]
