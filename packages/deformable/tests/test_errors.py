"""Each error names the argument, the rule and the value received."""

import inspect
import re

import pytest
import torch
from op_inputs import convolve, for_aggregation, for_attention, for_convolution

from driving_ops.deformable import deformable_aggregation, multi_scale_deformable_attn


def assert_refused(backend, call, inputs, changes, error, message):
    """A change is a new value, or a function of the old one."""
    given = dict(zip(inspect.signature(call).parameters, backend.put(inputs), strict=False))
    for name, change in changes.items():
        given[name] = change(given[name]) if callable(change) else change
    with pytest.raises(error, match=re.escape(message)):
        call(**given)


def many_pixels(maps):
    return maps[:, :1].expand(-1, 2**31, *maps.shape[2:])


# fmt: off
@pytest.mark.parametrize(("changes", "error", "message"), [
    ({"value": None}, TypeError, "value must be a torch.Tensor, got NoneType"),
    ({"value": torch.Tensor.long}, TypeError,
     "value must be float32, float16, bfloat16 or float64, got torch.int64"),
    ({"value": lambda t: t.flatten(2)}, ValueError,
     "value must have shape [B, S, H, D], got [1, 26, 64]"),
    ({"value": many_pixels}, ValueError, "must be at most 2^31 - 1, got 2147483648"),
    ({"spatial_shapes": torch.Tensor.float}, TypeError,
     "spatial_shapes must be int32 or int64, got torch.float32"),
    ({"spatial_shapes": [[4.0, 5], [2, 3]]}, TypeError, "spatial_shapes must be"),
    ({"spatial_shapes": [[4, 5], [2]]}, ValueError,
     "spatial_shapes must be a regular array of 64-bit integers, got [[4, 5], [2]]"),
    ({"spatial_shapes": [[4, 5], [2, None]]}, ValueError, "spatial_shapes must be a regular"),
    ({"spatial_shapes": [[4, 5]]}, ValueError,
     "spatial_shapes must have shape [L, 2] with L = 2 as in sampling_locations, got [1, 2]"),
    ({"level_start_index": 0}, TypeError, "level_start_index must be"),
    ({"level_start_index": [0, 2**70]}, ValueError, "level_start_index must be a regular"),
    ({"sampling_locations": lambda t: t[..., :1]}, ValueError,
     "sampling_locations must have shape [B, Q, H, L, P, 2], got [1, 3, 2, 2, 4, 1]"),
    ({"attention_weights": lambda t: t[..., :3]}, ValueError,
     "with P = 4 as in sampling_locations, got [1, 3, 2, 2, 3]"),
])
def test_attention(backend, changes, error, message):
    assert_refused(backend, multi_scale_deformable_attn, for_attention(), changes, error, message)


@pytest.mark.parametrize(("changes", "error", "message"), [
    ({"features": many_pixels}, ValueError, "must be at most 2^31 - 1, got 2147483648"),
    ({"spatial_shapes": lambda t: t[0]}, ValueError,
     "spatial_shapes must have shape [N, L, 2], got [2, 2]"),
    ({"level_start_index": lambda t: t[:1]}, ValueError,
     "level_start_index must have shape [N, L] with N = 2 as in sampling_locations, got [1, 2]"),
    ({"weights": lambda t: t[..., :3]}, ValueError,
     "the groups of weights must divide the 256 channels, got 3 groups"),
    ({"weights": lambda t: t[..., :0]}, ValueError,
     "the groups of weights must divide the 256 channels, got 0 groups"),
])
def test_aggregation(backend, changes, error, message):
    assert_refused(backend, deformable_aggregation, for_aggregation(), changes, error, message)


@pytest.mark.parametrize(("changes", "error", "message"), [
    ({"input": lambda t: t[0]}, ValueError, "input must have shape [B, Cin, H, W], got [8, 4, 5]"),
    ({"input": lambda t: t[:, :0]}, ValueError, "the channels of input must be at least 1, got 0"),
    ({"input": lambda t: t[:, :, :2]}, ValueError,
     "input must be at least as large as the dilated kernel, [3, 2], with its padding, got [2, 5]"),
    ({"weight": torch.Tensor.half}, TypeError,
     "weight must have the dtype of input, torch.float32, got torch.float16"),
    ({"weight": lambda t: t[:, :3]}, ValueError, "both Cout and Cin = 8, got [6, 3, 3, 2]"),
    ({"weight": lambda t: t[:, :2]}, ValueError, "both Cout and Cin = 8, got [6, 2, 3, 2]"),
    ({"weight": lambda t: t[..., :0]}, ValueError,
     "the kernel size of weight must be at least 1, got 0"),
    ({"offset": lambda t: t[:, :10]}, ValueError,
     "offset must have G * 12 channels, two for each tap, for a G that divides Cin = 8, got 10"),
    ({"offset": lambda t: t.repeat(1, 3, 1, 1)}, ValueError, "divides Cin = 8, got 36"),
    ({"offset": lambda t: t[:1]}, ValueError, "with B = 2 as in input, got [1, 12, 2, 4]"),
    ({"mask": lambda t: t[:, :3]}, ValueError,
     "mask must have 6 channels, half those of offset, got 3"),
    ({"mask": torch.Tensor.bool}, TypeError, "mask must be float32, float16, bfloat16 or float64"),
    ({"bias": lambda t: t[:5]}, ValueError, "bias must have shape [6], got [5]"),
    ({"bias": False}, TypeError, "bias must be a torch.Tensor, got bool"),
    ({"padding": 1}, ValueError,
     "offset must have the result's height and width, [4, 6], got [2, 4]"),
    ({"padding": -1}, ValueError, "padding must be at least 0, got -1"),
    ({"padding": "same"}, TypeError, "padding must be an integer, got 'same'"),
    ({"stride": 0}, ValueError, "stride must be at least 1, got 0"),
    ({"stride": 1.0}, TypeError, "stride must be an integer, got 1.0"),
    ({"stride": 2**31}, ValueError, "stride must be at most 2^31 - 1, got 2147483648"),
    ({"dilation": (1, 0)}, ValueError, "dilation must be at least 1, got 0"),
    ({"dilation": (1, 1, 1)}, ValueError, "dilation must have 2 entries, got 3"),
])
def test_convolution(backend, changes, error, message):
    assert_refused(backend, convolve, for_convolution(), changes, error, message)
# fmt: on
