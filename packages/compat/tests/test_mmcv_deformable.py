"""mmcv's deformable attention and convolutions, against what its CUDA kernels would give."""

import deformable_definitions as theirs
import pytest
import torch
from deformable_definitions import SETTINGS, attention_inputs, convolution_inputs, learnt
from mmcv import _ext, ops
from mmcv.cnn import build_conv_layer
from mmcv.ops import multi_scale_deform_attn as attention_module
from mmcv.ops.deform_conv import DeformConv2dFunction
from mmcv.ops.modulated_deform_conv import ModulatedDeformConv2dFunction
from mmcv.ops.multi_scale_deform_attn import (
    MultiScaleDeformableAttnFunction,
    multi_scale_deformable_attn_pytorch,
)
from mmdet.models.necks.dyhead import DyDCNv2
from mmengine.runner import load_checkpoint
from torch.utils._python_dispatch import TorchDispatchMode

STEP = 2  # an `im2col_step` that does not divide the batch of three
PADDED = (1, 1), (1, 1), (1, 1), 1, 1


class ThroughTheBinary(torch.autograd.Function):
    """Calls the binary as BEVFormer's own Function does."""

    @staticmethod
    def forward(ctx, *tensors):
        ctx.save_for_backward(*tensors[:5])
        return _ext.ms_deform_attn_forward(*tensors[:5], im2col_step=tensors[5])

    @staticmethod
    def backward(ctx, grad):
        outs = [torch.zeros_like(ctx.saved_tensors[index]) for index in (0, 3, 4)]
        _ext.ms_deform_attn_backward(*ctx.saved_tensors, grad.contiguous(), *outs, im2col_step=STEP)
        return outs[0], None, None, *outs[1:], None


ATTENTIONS = {
    "Function": lambda *given: MultiScaleDeformableAttnFunction.apply(*given, STEP),
    "binary": lambda *given: ThroughTheBinary.apply(*given, STEP),
    "pytorch": lambda value, shapes, starts, *points: multi_scale_deformable_attn_pytorch(
        value, shapes.tolist(), *points
    ),
}


class OurOps(TorchDispatchMode):
    """Lists the packages' ops that run."""

    def __init__(self):
        super().__init__()
        self.names = []

    def __torch_dispatch__(self, op, types, arguments=(), keywords=None):
        if op.namespace == "driving_ops":
            self.names.append(op.name().partition("::")[2])
        return op(*arguments, **keywords or {})


@pytest.fixture(autouse=True)
def _without_mmcvs_forward(monkeypatch):
    """Its branches for the NPU are in there."""
    functions = DeformConv2dFunction, ModulatedDeformConv2dFunction
    for function in (*functions, MultiScaleDeformableAttnFunction):
        monkeypatch.setattr(function, "forward", lambda *_: pytest.fail("mmcv's forward ran"))


@pytest.mark.parametrize("form", ATTENTIONS)
def test_attention(agree, some, form):
    agree(ATTENTIONS[form], theirs.attention, *attention_inputs(some(5)), atol=1e-4)


@pytest.mark.parametrize("form", ATTENTIONS)
def test_attention_with_points_for_more_levels_than_maps(agree, form):
    def as_the_kernel_indexes(value, shapes, starts, locations, weights):
        place = torch.arange(3 * 5 * 2 * 2 * 3).view(3, 5, 2, 2, 3)
        points = locations.view(-1, 2)[place], weights.view(-1)[place]
        return theirs.attention(value, shapes, starts, *points)

    agree(ATTENTIONS[form], as_the_kernel_indexes, *attention_inputs(levels=4), atol=1e-4)


def test_the_binarys_backward_does_not_repeat_the_forward_pass(backend):
    result = ATTENTIONS["binary"](*backend.put(list(attention_inputs())))
    with OurOps() as ran:
        result.sum().backward()
    assert ran.names == ["deformable_attention_value_grad", "deformable_attention_point_grads"]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_attention_does_not_round_locations_to_half(backend, dtype):
    """Either half type would move this point off its pixel, whose neighbours are zero."""
    value = (torch.arange(4096) == 3001).to(dtype).view(1, -1, 1, 1)
    location = torch.tensor([3001.5 / 4096, 0.5]).view(1, 1, 1, 1, 1, 2)
    levels = torch.tensor([[1, 4096]]), torch.tensor([0])
    given = backend.put([value, *levels, location, torch.ones(1, 1, 1, 1, 1)])
    result = ATTENTIONS["Function"](*given)
    assert (result.dtype, result.item()) == (dtype, 1)


@pytest.mark.parametrize("autocast", [False, True])
def test_the_attention_layer(backend, monkeypatch, autocast):
    layer = ops.MultiScaleDeformableAttention(8, 2, 2, 3, STEP, dropout=0.0, batch_first=True)
    _, shapes, starts, _, _ = attention_inputs()
    given = [torch.randn(3, 5, 8), torch.randn(3, 30, 8), torch.rand(3, 5, 2, 2), shapes, starts]

    def run(query, value, points, shapes, starts):
        levels = {"spatial_shapes": shapes, "level_start_index": starts}
        return layer.to(query.device)(query, value=value, reference_points=points, **levels)

    placed = backend.put(given)
    with torch.autocast(placed[0].device.type, torch.bfloat16, autocast), OurOps() as ran:
        actual = run(*placed)
    assert ran.names == ["deformable_attention"]
    monkeypatch.setattr(
        attention_module,
        "multi_scale_deformable_attn_pytorch",
        lambda value, shapes, *points: theirs.attention(value, shapes, starts, *points),
    )
    torch.testing.assert_close(actual.cpu(), run(*given), atol=0.05 if autocast else 1e-5, rtol=0)


@pytest.mark.parametrize("call", [ops.deform_conv2d, DeformConv2dFunction.apply])
def test_deform_conv2d(agree, call):
    x, offset, _, weight, _ = convolution_inputs()
    agree(call, theirs.plain, x, offset, weight, *SETTINGS, False, STEP, atol=1e-4)


@pytest.mark.parametrize("call", [ops.modulated_deform_conv2d, ModulatedDeformConv2dFunction.apply])
def test_modulated_deform_conv2d(agree, call):
    agree(call, theirs.modulated, *convolution_inputs(), *SETTINGS, atol=1e-4)


def test_an_empty_batch(backend):
    x, *others = backend.put(list(convolution_inputs(batch=0)))
    result = ops.modulated_deform_conv2d(x, *others, *SETTINGS)
    result.sum().backward()
    assert (result.shape, x.grad.shape) == ((0, 4, 2, 6), x.shape)


@pytest.mark.parametrize("scale", [0, 1], ids=["zero", "whole"])
def test_a_tap_on_row_or_column_minus_one_sends_its_offset_no_gradient(agree, scale):
    x, offset, *others = convolution_inputs()
    offset = (offset.detach().round() * scale).requires_grad_()
    agree(ops.modulated_deform_conv2d, theirs.modulated, x, offset, *others, *SETTINGS, atol=1e-4)


def test_dyheads_offsets_of_a_larger_map(agree):
    layer = DyDCNv2(2, 3, norm_cfg=None)
    weight, bias = (parameter.detach().clone() for parameter in layer.parameters())

    def as_the_kernel_indexes(x, offset, mask):
        offset, mask = (
            taps.as_strided((*taps.shape[:2], 2, 3), (taps.stride(0), 6, 3, 1))
            for taps in (offset, mask)
        )
        return theirs.modulated(x, offset, mask, weight, bias, *PADDED)

    given = learnt(2, 2, 2, 3), learnt(2, 18, 4, 6), learnt(2, 9, 4, 6)
    agree(lambda x, *taps: layer.to(x.device)(x, *taps), as_the_kernel_indexes, *given)


def packed_definition(layer, x):
    taps = layer.conv_offset(x)
    if isinstance(layer, ops.DeformConv2dPack):
        return theirs.plain(x, taps, layer.weight, *PADDED)
    return theirs.modulated(
        x, taps[:, :18], taps[:, 18:].sigmoid(), layer.weight, layer.bias, *PADDED
    )


def packed_layer(name):
    layer = build_conv_layer({"type": name}, 2, 3, 3, padding=1)
    for parameter in layer.parameters():
        torch.nn.init.normal_(parameter, std=0.2)
    return layer


@pytest.mark.parametrize("name", ["DCN", "DCNv2"])
@pytest.mark.parametrize("offsets", [".conv_offset", "_offset"], ids=["current", "early"])
def test_a_registered_layer_from_a_checkpoint(backend, tmp_path, name, offsets):
    saved, x = packed_layer(name), torch.randn(3, 2, 3, 4)
    weights = torch.nn.Sequential(saved).state_dict()
    renamed = {key.replace(".conv_offset", offsets): value for key, value in weights.items()}
    torch.save({"state_dict": renamed}, tmp_path / "layer.pth")
    model = torch.nn.Sequential(packed_layer(name))
    load_checkpoint(model, str(tmp_path / "layer.pth"), strict=True)
    (placed,) = backend.put([x])
    torch.testing.assert_close(model.to(placed.device)(placed).cpu(), packed_definition(saved, x))


@pytest.mark.parametrize("name", ["DCN", "DCNv2"])
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_registered_layer_under_autocast(backend, name, dtype):
    layer, x = packed_layer(name), torch.randn(3, 2, 3, 4)
    expected, (x,) = packed_definition(layer, x), backend.put([x])
    with torch.autocast(x.device.type, dtype):
        result = layer.to(x.device)(x)
    result.sum().backward()
    assert result.dtype == dtype
    torch.testing.assert_close(result.float().cpu(), expected, atol=0.05, rtol=0)
    assert all(parameter.grad.any() for parameter in layer.parameters())


def test_the_offsets_dtype_decides_even_under_autocast(backend):
    x, *others = backend.put(list(convolution_inputs()))
    expected = ops.modulated_deform_conv2d(x.bfloat16().float(), *others, *SETTINGS)
    with torch.autocast(x.device.type, torch.bfloat16):
        result = ops.modulated_deform_conv2d(x.bfloat16(), *others, *SETTINGS)
    torch.testing.assert_close(result, expected, atol=0, rtol=0)


def test_switchable_atrous_convolution(backend):
    """Its offsets start at zero, which makes it the plain layer."""
    deformed, plain = (ops.SAConv2d(2, 3, 3, padding=1, use_deform=use) for use in (True, False))
    deformed.load_state_dict(plain.state_dict(), strict=False)
    x = torch.randn(2, 2, 5, 6)
    (placed,) = backend.put([x])
    torch.testing.assert_close(deformed.to(placed.device)(placed).cpu(), plain(x))


@pytest.mark.parametrize(
    ("groups", "deform_groups", "bias", "message"),
    [
        (1, 3, False, "groups must split the input's 6 channels into the weight's 3, got 1"),
        (2, 1, False, "offset must have 12 channels for each of the 1 deformable groups, got 36"),
        (2, 3, True, "bias must be False"),
    ],
)
def test_settings_that_contradict_the_tensors(groups, deform_groups, bias, message):
    x, offset, _, weight, _ = convolution_inputs()
    with pytest.raises(ValueError, match=message):
        ops.deform_conv2d(x, offset, weight, *SETTINGS[:3], groups, deform_groups, bias)


def test_an_input_without_a_batch_and_offsets_of_a_smaller_map():
    x, offset, mask, *others = convolution_inputs()
    with pytest.raises(ValueError, match="input must have 4 dimensions"):
        ops.modulated_deform_conv2d(x[0], offset, mask, *others, *SETTINGS)
    with pytest.raises(ValueError, match="offset must have the result's height and width"):
        ops.modulated_deform_conv2d(x, offset[..., 1:], mask[..., 1:], *others, *SETTINGS)


@pytest.mark.parametrize("padding", [torch.tensor([1, 1]), torch.tensor(1), [1, 1]])
def test_sizes_as_tensors_and_lists(padding):
    x, offset, mask, weight = (torch.randn(2, channels, 3, 3) for channels in (4, 18, 9, 4))
    given = x, offset.requires_grad_(), mask, weight, None, 1
    expected = ops.modulated_deform_conv2d(*given, 1)
    assert torch.equal(ops.modulated_deform_conv2d(*given, padding), expected)


@pytest.mark.parametrize("padding", [(1,), (1, 1, 1), "same", 1.0])
def test_a_bad_size_is_named(padding):
    x, offset, mask, weight = (torch.randn(2, channels, 3, 3) for channels in (4, 18, 9, 4))
    with pytest.raises(ValueError, match="padding must be one integer or two"):
        ops.modulated_deform_conv2d(x, offset, mask, weight, None, 1, padding)


def test_the_pytorch_form_refuses_levels_that_leave_pixels_over():
    value, locations = torch.randn(2, 20, 2, 4), torch.rand(2, 3, 2, 2, 1, 2)
    with pytest.raises(ValueError, match="must add up to the 20 pixels"):
        ops.multi_scale_deform_attn.multi_scale_deformable_attn_pytorch(
            value, [[3, 4], [2, 2]], locations, locations[..., 0]
        )
