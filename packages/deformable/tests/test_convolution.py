"""The convolution's windows, groups and blocks of columns."""

from functools import partial

import pytest
import torch
from conv_layers import each_layer
from op_inputs import (
    assert_as_reference,
    assert_same_step,
    convolve,
    for_convolution,
    reference_for,
    trainable,
)

from driving_ops.deformable.attention import function as attention
from driving_ops.deformable.convolution import columns
from driving_ops_testing.calls import step, with_features_as
from driving_ops_testing.compare import assert_identical


@each_layer
@pytest.mark.full_size
def test_as_the_reference(backend, sizes, window):
    assert_as_reference(backend, partial(convolve, **window), for_convolution(**sizes, **window))


@each_layer
@pytest.mark.full_size
def test_zero_offsets_give_conv2d(backend, sizes, window):
    image, offset, weight, bias, _ = for_convolution(**sizes, **window)
    unmoved, inputs = backend.put(torch.zeros_like(offset)), (image, weight, bias)
    plain = partial(torch.conv2d, groups=sizes.get("groups", 1), **window)
    assert_same_step(
        step(lambda x, *others: convolve(x, unmoved, *others, **window), backend.put(inputs)),
        step(plain, with_features_as(inputs, torch.float64)),
    )


@pytest.mark.full_size
def test_sizes_come_in_any_form(backend):
    numpy = pytest.importorskip("numpy")
    inputs = backend.put(for_convolution(stride=2, padding=2, dilation=2))
    expected = convolve(*inputs, stride=(2, 2), padding=(2, 2), dilation=(2, 2))
    for two in (
        2,
        [2, 2],
        numpy.int32(2),
        numpy.array([2, 2]),
        torch.tensor(2),
        torch.Size([2, 2]),
    ):
        assert_identical(convolve(*inputs, stride=two, padding=two, dilation=two), expected)


@pytest.mark.full_size
def test_channels_last(backend):
    inputs = backend.put(for_convolution())
    last = [t.to(memory_format=torch.channels_last) if t.ndim == 4 else t for t in inputs]
    result, grads = step(convolve, trainable(*last))
    assert result.is_contiguous()
    assert_identical((result, grads), step(convolve, inputs))


def limit_blocks(monkeypatch, size):
    """Returns a list that grows with each block that is gathered."""
    for name in ("_CPU_BLOCK_BYTES", "_DEVICE_BLOCK_BYTES"):
        monkeypatch.setattr(columns, name, size)
    blocks, gather = [], attention.attention.without_autograd
    monkeypatch.setattr(
        attention.attention, "without_autograd", lambda *given: blocks.append(1) or gather(*given)
    )
    return blocks


LINE_BYTES = 4 * 6 * 8 * 4  # four outputs, six taps and eight channels


@pytest.mark.parametrize(("lines", "count"), [(0, 15), (2, 9), (5, 3), (10, 2), (15, 1)])
@pytest.mark.full_size
def test_blocks_of_lines_and_of_samples(backend, monkeypatch, lines, count):
    inputs = for_convolution(batch=3, size=(7, 5), groups=2, offset_groups=4)
    blocks = limit_blocks(monkeypatch, lines * LINE_BYTES)
    convolve(*backend.put(inputs))
    assert len(blocks) == count
    assert_as_reference(backend, convolve, inputs)


def test_the_blocks_parts_of_a_gradient_are_not_added_in_half(backend, monkeypatch):
    """Every tap reads the one pixel. bfloat16 would lose each later block's part beside 1024."""
    limit_blocks(monkeypatch, 1)
    lines = torch.arange(-4.0, 5).view(1, 1, 9, 1)
    offset = torch.cat([-lines, torch.zeros_like(lines)], 1)
    ones = torch.ones(1, 1, 1, 1, dtype=torch.bfloat16)
    image, weight = backend.put(trainable(ones, ones))
    result = convolve(image, backend.put(offset), weight, padding=(4, 0))
    result.backward(result.new_tensor([1024] + [1] * 8).view_as(result))
    assert image.grad.item() == weight.grad.item() == 1032


@pytest.mark.cpu_only
def test_same_bits_at_any_thread_count_where_the_products_are_exact():
    """The weight picks one tap of one channel for each output, so torch only adds zeros."""
    image, offset, _, _, mask = for_convolution(channels=(32, 1), size=(40, 30), offset_groups=2)
    weight = torch.eye(32 * 6).view(-1, 32, 3, 2)
    found = []
    for threads in (1, 2, 5):
        torch.set_num_threads(threads)
        found.append(step(convolve, (image, offset, weight, None, mask)))
    assert_identical(found[1:], found[:1] * 2)


@pytest.mark.full_size
def test_the_gather_is_exact_but_for_one_rounding(backend, dtype):
    """With such a weight the result is the columns, in every dtype."""
    image, offset, _, _, mask = for_convolution(offset_groups=2)
    weight = torch.eye(8 * 6).view(-1, 8, 3, 2)

    def columns_by(call, image, offset, mask):
        return call(image, offset, weight.to(image), None, mask)

    inputs = trainable(image.to(dtype), offset, mask)
    assert_same_step(
        step(partial(columns_by, convolve), backend.put(inputs)),
        step(partial(columns_by, reference_for(convolve)), with_features_as(inputs, torch.float64)),
    )
