"""Small kernels, most of them wrong on purpose, for the tests of the checks themselves."""

import triton.language as tl
from runtime.accelerator.cells import axis_cell, is_in_grid
from runtime.accelerator.index_kernels import is_at_least, is_less
from runtime.accelerator.jit import jit, lanes_left, load_padded, quotient
from runtime.accelerator.kernel_types import Pointer
from runtime.accelerator.launch import may_fuse


@jit
def number_programs(
    tasks: tl.int32, tasks_per_program: tl.int32, result: Pointer, stride: tl.int32
) -> None:
    tl.store(result + tl.program_id(0) * stride, tl.program_id(0).to(tl.float32))


@jit
def gather_unclamped(
    tasks: tl.int32, tasks_per_program: tl.int32, values: Pointer, index: Pointer
) -> None:
    row = tl.load(index + tl.arange(0, 4))
    tl.store(values + tl.arange(0, 4), tl.load(values + row, mask=row >= 0, other=0.0))


@jit
def sum_pairs(tasks: tl.int32, tasks_per_program: tl.int32, values: Pointer) -> None:
    pairs = tl.load(values + tl.arange(0, 2)[:, None] * 2 + tl.arange(0, 2)[None, :])
    tl.store(values + tl.arange(0, 2), tl.sum(pairs, 1))


@jit
def divide_approximately(tasks: tl.int32, tasks_per_program: tl.int32, values: Pointer) -> None:
    tl.store(values, tl.load(values) / tl.load(values + 1))


@jit
def multiply_then_add(tasks: tl.int32, tasks_per_program: tl.int32, values: Pointer) -> None:
    tl.store(values, tl.load(values) * tl.load(values + 1) + tl.load(values + 2))


@may_fuse
@jit
def multiply_and_add(tasks: tl.int32, tasks_per_program: tl.int32, values: Pointer) -> None:
    tl.store(values, tl.load(values) * tl.load(values + 1) + tl.load(values + 2))


@jit
def cells_of_a_cube(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    result: Pointer,
    points: Pointer,
    count: tl.int32,
    low: tl.float32,
    end: tl.float32,
    size: tl.float32,
    cells: tl.int32,
    TRUNC: tl.constexpr,
) -> None:
    lanes, present = tl.arange(0, 1024), lanes_left(0, count, 1024)
    rows = points + lanes * 3
    x = axis_cell(tl.load(rows, mask=present), low, end, size, cells, TRUNC)
    y = axis_cell(tl.load(rows + 1, mask=present), low, end, size, cells, TRUNC)
    z = axis_cell(tl.load(rows + 2, mask=present), low, end, size, cells, TRUNC)
    tl.store(result + lanes, tl.where(is_in_grid(x, y, z), x, -1), mask=present)


@jit
def store_own_lane(
    tasks: tl.int32, tasks_per_program: tl.int32, values: Pointer, owner: Pointer
) -> None:
    mine = tl.load(owner + tl.arange(0, 4)) == tl.program_id(0)
    tl.store(values + tl.arange(0, 4), 1.0, mask=mine)


@jit
def lower_at(tasks: tl.int32, tasks_per_program: tl.int32, lowest: Pointer, index: Pointer) -> None:
    lanes = tl.arange(0, 4)
    tl.atomic_min(lowest + tl.load(index + lanes), lanes - tl.program_id(0))


@jit
def combine(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    result: Pointer,
    left: Pointer,
    right: Pointer,
    HOW: tl.constexpr,
) -> None:
    lanes = tl.program_id(0) * 64 + tl.arange(0, 64)
    a, b = tl.load(left + lanes), tl.load(right + lanes)
    if HOW == "divide":
        c = a // b
    elif HOW == "quotient":
        c = quotient(a, b)
    elif HOW == "remainder":
        c = a % b
    elif HOW == "compare":
        c = tl.where(a < b, 1, 0) + tl.where(a >= b, 2, 0) + (a != b) * 4 + (a <= b) * 8
    elif HOW == "unequal":
        c = tl.where(a != 2**30 + 1, 1, 0) + tl.where(b != 0, 2, 0)
    elif HOW == "differ":
        c = tl.where(a != b, 1.0, 0.0) + tl.where(a != a, 2.0, 0.0)
    elif HOW == "bits":
        c = ((a ^ b) >> 3) + (~a << 2) + (a | 5) + tl.abs(b)
    elif HOW == "reduce":
        c = tl.sum(a, 0) + tl.max(b, 0) - tl.min(a, 0) + tl.cumsum(b, 0)
    elif HOW == "narrow":
        c = (a.to(tl.int64) * b).to(tl.int32) + a.to(tl.int16) + b.to(tl.int8)
    elif HOW == "round":
        c = tl.floor(a) + tl.ceil(b) * 64 + a.to(tl.int32) * 4096 + tl.sqrt_rn(tl.abs(b))
    elif HOW == "minimum":
        c = tl.minimum(a, b)
    elif HOW == "greatest":
        c = tl.zeros_like(a) + tl.max(a, 0)
    elif HOW == "gather":
        c = tl.gather(a, b.to(tl.int32, bitcast=True) & 63, 0)
    elif HOW == "scan":
        c = tl.reshape(tl.cumsum(tl.reshape(a, 8, 8), 0) + tl.cumsum(tl.reshape(b, 8, 8), 1), 64)
    else:
        c = tl.sort(a)
    tl.store(result + lanes, c)


@jit
def list_runs(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    starts: Pointer,
    keys: Pointer,
    NEGATED: tl.constexpr,
) -> None:
    """Where each run of equal keys that are not negative starts."""
    lanes = tl.arange(0, 256)
    key, previous = tl.load(keys + lanes), tl.load(keys + tl.maximum(lanes - 1, 0))
    if NEGATED:  # noqa: SIM108
        is_kept = ~is_less(key, 0)
    else:
        is_kept = is_at_least(key, 0)
    tl.store(starts + key, lanes, mask=is_kept & ((key != previous) | (lanes == 0)))


@jit
def scale_rows(
    tasks: tl.int32, tasks_per_program: tl.int32, result: Pointer, values: Pointer
) -> None:
    """Each task loads 128 values, takes two vector instructions and stores them."""
    for task in range(tasks):
        lanes = task * 128 + tl.arange(0, 128)
        tl.store(result + lanes, tl.load(values + lanes) * 3.0 + 1.0)


@jit
def divide_wide(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    values: Pointer,
    count: tl.int32,
    PLAIN: tl.constexpr,
) -> None:
    lanes, present = tl.arange(0, 8), lanes_left(0, count, 8)
    if PLAIN:
        value = tl.load(values + lanes, mask=present, other=-7)
    else:
        value = load_padded(values + lanes, present, -7)
    tl.store(values + lanes, value // count)


@jit
def count_up(tasks: tl.int32, tasks_per_program: tl.int32, counter: Pointer) -> None:
    for _ in range(tasks):
        tl.store(counter, tl.load(counter) + 1)
        tl.debug_barrier()
