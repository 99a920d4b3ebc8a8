"""The Triton kernel behind `planes.py`, for CUDA."""

import triton.language as tl

from ._runtime.accelerator.jit import jit, program_tasks
from ._runtime.accelerator.kernel_types import OptionalPointer, Pointer
from ._runtime.accelerator.sines import cos_and_sin


@jit
def planes_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    count: tl.int64,
    planes: Pointer,
    boxes: Pointer,
    order: OptionalPointer,
    box_stride: tl.int64,
    column_stride: tl.int64,
    box_numbers: tl.int32,
    rotated: tl.int32,
    LANES: tl.constexpr,
) -> None:
    """A lane converts one box."""
    first_task, end_task = program_tasks(tasks, tasks_per_program)
    for task in range(first_task, end_task):
        place = tl.cast(task, tl.int64) * LANES + tl.arange(0, LANES)
        present, row = place < count, place
        if order is not None:
            row = tl.load(order + place, mask=present, other=0)
        box, spots = boxes + row * box_stride, planes + place
        for column in range(box_numbers):
            number = tl.load(box + column * column_stride, mask=present).to(tl.float32)
            tl.store(spots + (2 + column) * count, number, mask=present)
        has_yaw = present & (rotated != 0)
        yaw = tl.load(box + (box_numbers - 1) * column_stride, mask=has_yaw, other=0.0)
        cos, sin = cos_and_sin(yaw.to(tl.float32))
        tl.store(spots, cos, mask=present)
        tl.store(spots + count, sin, mask=present)
