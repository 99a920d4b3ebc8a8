"""CUDA's convolution and weight gradient: rows are gathered straight into matrix products.

Both take the outputs in the order of the table's last row, which puts outputs with the same taps
side by side. Both first note in a bit mask which steps have any neighbour, and then loop over
those alone: an `if` in the loop would keep Triton from loading ahead.
"""

import triton.language as tl

from .._runtime.accelerator.jit import aligned, jit, lanes_left, widen
from .._runtime.accelerator.kernel_types import OptionalPointer, Pointer, Pointers, Scalar, Tile
from .._runtime.accelerator.launch import may_fuse


@jit
def _read_index(pointers: Pointers, wanted: Tile, count: Scalar) -> tuple[Tile, Tile]:
    """Indices, and which of them are `wanted` and within `count`."""
    # Triton 3.2 fails to compile a load ahead whose `other` is not zero.
    index = tl.load(pointers, mask=wanted, other=0)
    return index, wanted & (index >= 0) & (index < count)


@jit
def _outputs_at(order: Pointer, places: Tile, outputs: Scalar) -> tuple[Tile, Tile]:
    """The outputs at these places of the table's last row, and which of them exist."""
    output, exists = _read_index(order + places, places < outputs, outputs)
    return output, exists


@jit
def _steps_with_work(found: Tile) -> tuple[Scalar, Scalar]:
    """A bit for each row of `found` that has any truth, and the count of those bits."""
    has_work = tl.max(found.to(tl.int32), 1)
    return tl.sum(has_work << tl.arange(0, found.shape[0])), tl.sum(has_work)


@jit
def _take_step(steps: Scalar) -> tuple[Scalar, Scalar]:
    """The place of the lowest bit, read from a float's exponent, and `steps` without that bit."""
    lowest = steps & -steps
    exponent = (lowest.to(tl.float32).to(tl.int32, bitcast=True) >> 23) & 0xFF
    return exponent - 127, steps ^ lowest


@jit
def _read_rows(
    rows: Pointer, row: Tile, found: Tile, channels: Scalar, first: Scalar, WIDTH: tl.constexpr
) -> Tile:
    """`WIDTH` channels of `rows[row]`, or zeros. Not widened, so that tensor cores take them."""
    pointers = rows + first + row.to(tl.int64)[:, None] * channels + tl.arange(0, WIDTH)[None, :]
    mask = found[:, None] & lanes_left(first, channels, WIDTH)[None, :]
    return tl.load(pointers, mask=mask, other=0.0)


@jit
def _nearest_tf32(values: Tile) -> Tile:
    """Tensor cores would cut off the last 13 bits, which shrinks every layer's results."""
    bits = (values.to(tl.int32, bitcast=True) + 0x1000) & -0x2000
    return tl.where(values == values, bits.to(tl.float32, bitcast=True), float("nan"))


@jit
def _add_product(total: Tile, left: Tile, right: Tile, PRECISION: tl.constexpr) -> Tile:
    if PRECISION == "tf32":
        left, right = _nearest_tf32(left), _nearest_tf32(right)
    if left.dtype == tl.float64:  # older Tritons have no such `tl.dot`
        total += tl.sum(tl.trans(left)[:, :, None] * right[:, None, :], 0)
    else:
        total = tl.dot(left, right, total, input_precision=PRECISION)
    return total


@may_fuse
@jit
def convolution_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    result: Pointer,
    features: Pointer,
    weight: Pointer,
    bias: OptionalPointer,
    table: Pointer,
    inputs: tl.int32,
    outputs: tl.int64,
    taps: tl.int32,
    in_channels: tl.int32,
    out_channels: tl.int32,
    out_stride: tl.int64,
    tap_stride: tl.int64,
    in_stride: tl.int64,
    bias_stride: tl.int64,
    ROWS: tl.constexpr,
    IN: tl.constexpr,
    OUT: tl.constexpr,
    STEPS: tl.constexpr,
    IN_ALIGNMENT: tl.constexpr,
    OUT_ALIGNMENT: tl.constexpr,
    DENSE_AXIS: tl.constexpr,
    WEIGHT_ALIGNMENT: tl.constexpr,
    PRECISION: tl.constexpr,
) -> None:
    """A program sums `OUT` channels of `ROWS` outputs on chip, and writes them once."""
    in_channels = aligned(in_channels, IN_ALIGNMENT)
    out_channels = aligned(out_channels, OUT_ALIGNMENT)
    tap_stride = aligned(tap_stride, WEIGHT_ALIGNMENT)
    in_step = 1 if DENSE_AXIS == "in" else aligned(in_stride, WEIGHT_ALIGNMENT)
    out_step = 1 if DENSE_AXIS == "out" else aligned(out_stride, WEIGHT_ALIGNMENT)
    out_tiles = tl.cdiv(out_channels, OUT)
    task = tl.program_id(0)
    first_out = task % out_tiles * OUT
    places = (task // out_tiles).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    output, exists = _outputs_at(table + taps * outputs, places, outputs)
    outs, is_out = first_out + tl.arange(0, OUT), lanes_left(first_out, out_channels, OUT)
    total = widen(tl.zeros((ROWS, OUT), result.dtype.element_ty))
    highest = tl.full((ROWS,), -1, tl.int32)

    for first_tap in range(0, taps, STEPS):
        entries = tl.load(
            table + (first_tap + tl.arange(0, STEPS))[:, None] * outputs + output[None, :],
            mask=lanes_left(first_tap, taps, STEPS)[:, None] & exists[None, :],
            other=-1,
        )
        highest = tl.maximum(highest, tl.max(entries, 0))
        used_taps, count = _steps_with_work(entries >= 0)
        for first_in in range(0, in_channels, IN):
            ins = first_in + tl.arange(0, IN)
            spots = ins.to(tl.int64)[:, None] * in_step + outs.to(tl.int64)[None, :] * out_step
            in_weight = lanes_left(first_in, in_channels, IN)[:, None] & is_out[None, :]
            left = used_taps
            for _ in range(count):
                step, left = _take_step(left)
                tap = first_tap + step
                row, found = _read_index(table + tap * outputs + output, exists, inputs)
                values = _read_rows(features, row, found, in_channels, first_in, IN)
                factors = tl.load(weight + tap * tap_stride + spots, mask=in_weight, other=0.0)
                total = _add_product(total, values, factors, PRECISION)

    if bias is not None:
        total += tl.load(bias + outs * bias_stride, mask=is_out).to(total.dtype)[None, :]
    total = tl.where((highest < inputs)[:, None], total, float("nan"))
    targets = result + output.to(tl.int64)[:, None] * out_channels + outs[None, :]
    tl.store(targets, total, mask=exists[:, None] & is_out[None, :])


@may_fuse
@jit
def weight_gradient_kernel(
    tasks: tl.int32,
    tasks_per_program: tl.int32,
    sums: Pointer,
    features: Pointer,
    grad: Pointer,
    table: Pointer,
    sum_count: tl.int64,
    inputs: tl.int32,
    outputs: tl.int64,
    taps: tl.int32,
    in_channels: tl.int32,
    out_channels: tl.int32,
    ROWS: tl.constexpr,
    IN: tl.constexpr,
    OUT: tl.constexpr,
    STEPS: tl.constexpr,
    IN_ALIGNMENT: tl.constexpr,
    OUT_ALIGNMENT: tl.constexpr,
    PRECISION: tl.constexpr,
) -> None:
    """A program writes an `[OUT, IN]` tile of one tap of `sums`, `[sum_count, Cout, K, Cin]`.

    A part is `STEPS * ROWS` outputs, and sum s takes the parts s, s + sum_count, and so on.
    """
    in_channels = aligned(in_channels, IN_ALIGNMENT)
    out_channels = aligned(out_channels, OUT_ALIGNMENT)
    in_tiles, out_tiles = tl.cdiv(in_channels, IN), tl.cdiv(out_channels, OUT)
    # Loading ahead for `tl.dot` takes a stage for each of the order, the entry and the rows.
    STAGES: tl.constexpr = 1 if grad.dtype.element_ty == tl.float64 else 4
    order, lanes = table + taps * outputs, tl.arange(0, ROWS)
    task = tl.program_id(0)
    first_in, first_out = task % in_tiles * IN, task // in_tiles % out_tiles * OUT
    sum_and_tap = task // (in_tiles * out_tiles)
    own_sum, tap = (sum_and_tap // taps).to(tl.int64), sum_and_tap % taps
    of_tap = table + tap * outputs
    total = tl.zeros((OUT, IN), sums.dtype.element_ty)

    for first in range(own_sum * (STEPS * ROWS), outputs, sum_count * (STEPS * ROWS)):
        places = tl.arange(0, STEPS).to(tl.int64)[:, None] * ROWS + lanes[None, :]
        of_part, in_part = _outputs_at(order, first + places, outputs)
        left, count = _steps_with_work(_read_index(of_tap + of_part, in_part, inputs)[1])
        for _ in tl.range(count, num_stages=STAGES):
            step, left = _take_step(left)
            output, exists = _outputs_at(order, first + step.to(tl.int64) * ROWS + lanes, outputs)
            row, found = _read_index(of_tap + output, exists, inputs)
            grads = _read_rows(grad, output, found, out_channels, first_out, OUT)
            values = _read_rows(features, row, found, in_channels, first_in, IN)
            total = _add_product(total, tl.trans(grads), values, PRECISION)

    outs = own_sum * out_channels + first_out + tl.arange(0, OUT)
    targets = sums + (outs[:, None] * taps + tap) * in_channels + first_in
    is_out = lanes_left(first_out, out_channels, OUT)
    mask = is_out[:, None] & lanes_left(first_in, in_channels, IN)[None, :]
    tl.store(targets + tl.arange(0, IN)[None, :], total, mask=mask)
