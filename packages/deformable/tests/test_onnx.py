"""Exported graphs, run by ONNX Runtime on other sizes and on awkward points."""

import math
from collections import Counter
from functools import partial

import pytest
import torch
from op_inputs import convolve, each_op, each_op_with_levels, for_convolution

from driving_ops.deformable import multi_scale_deformable_attn
from driving_ops_testing.calls import detached
from driving_ops_testing.compare import assert_close

onnx, onnxruntime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")

pytestmark = [pytest.mark.cpu_only, pytest.mark.integration, pytest.mark.filterwarnings("ignore")]
each_exporter = pytest.mark.parametrize("dynamo", [False, True], ids=["torchscript", "dynamo"])


class Model(torch.nn.Module):
    def __init__(self, call):
        super().__init__()
        self.call = call

    def forward(self, *inputs):
        return self.call(*inputs)


class Exported:
    """`axes` lists each input's dynamic axes."""

    def __init__(self, call, example, path, dynamo=False, axes=None, opset=16):
        self._call, self._names = call, [f"input{index}" for index in range(len(example))]
        axes = axes or [[]] * len(example)
        if dynamo:
            shapes = tuple(dict.fromkeys(own, torch.export.Dim.DYNAMIC) for own in axes)
            options = {"dynamic_shapes": (shapes,)}
        else:
            options = {"dynamic_axes": dict(zip(self._names, axes, strict=True))}
            options["opset_version"] = opset
        model, example, path = Model(call).eval(), tuple(detached(example)), path / "model.onnx"
        torch.onnx.export(model, example, path, input_names=self._names, dynamo=dynamo, **options)
        self.operators = Counter(node.op_type for node in onnx.load(path).graph.node)
        self._session = onnxruntime.InferenceSession(path)

    def __call__(self, *inputs):
        arrays = [tensor.detach().numpy() for tensor in inputs]
        (result,) = self._session.run(None, dict(zip(self._names, arrays, strict=True)))
        return torch.from_numpy(result)

    def assert_right_for(self, inputs):
        found, expected = self(*inputs), self._call(*inputs)
        assert found.dtype == expected.dtype
        assert_close(found, expected, terms=64)


def lose_some(places, weights):
    """`places` is `[..., 2]`. A third of them get a coordinate that counts for nothing."""
    places, lost = places.detach(), torch.rand(places.shape[:-1]) < 1 / 3
    choices = torch.tensor([math.nan, math.inf, -math.inf, 1e30, -3e38, 50])
    at = lost.nonzero(as_tuple=True)
    count = len(at[0])
    places[(*at, torch.randint(2, (count,)))] = choices[torch.randint(6, (count,))]
    weights.detach()[lost] = math.nan


@pytest.mark.parametrize(
    "dynamo", [False, pytest.param(True, marks=pytest.mark.slow)], ids=["torchscript", "dynamo"]
)
@each_op_with_levels
def test_levels_as_inputs_with_any_batch_queries_and_sizes(call, make, dynamo, tmp_path):
    axes = [[0, 1], [], [], [0, 1], [0, 1]]
    exported = Exported(call, make(batch=2), tmp_path, dynamo, axes)
    for batch, sizes in ((3, ((3, 7), (5, 2))), (1, ((1, 1), (6, 1))), (2, ((0, 4), (2, 2)))):
        inputs = make(batch, 9, sizes=sizes)
        inputs[2] = inputs[0].shape[1] - inputs[2] - inputs[1].prod(-1)  # the last level first
        lose_some(*inputs[3:])
        exported.assert_right_for(inputs)

    inputs[2] = inputs[2] + 1000
    with pytest.raises(Exception, match="Reshape"):
        exported(*inputs)


@each_exporter
@each_op_with_levels
def test_constant_levels_and_half_features(call, make, dynamo, tmp_path):
    maps, shapes, starts, locations, weights = make(dtype=torch.float16)
    levels = shapes.tolist(), starts.tolist()
    inputs = maps, locations, weights.half()
    exported = Exported(lambda x, *points: call(x, *levels, *points), inputs, tmp_path, dynamo)
    assert exported.operators["GridSample"] == starts.numel()
    exported.assert_right_for(inputs)


@each_exporter
def test_levels_from_the_sizes_of_an_input(dynamo, tmp_path):
    def attend(image, *points):
        value = image.flatten(2).transpose(1, 2)[:, :, None]
        return multi_scale_deformable_attn(value, [image.shape[2:]], [0], *points)

    points = torch.rand(2, 3, 1, 1, 2, 2), torch.rand(2, 3, 1, 1, 2)
    example = torch.randn(2, 4, 5, 6), *points
    exported = Exported(attend, example, tmp_path, dynamo, [[2, 3], [], []])
    exported.assert_right_for([torch.randn(2, 4, 7, 9), *points])


@each_op_with_levels
def test_no_queries_and_no_samples(call, make, tmp_path):
    exported = Exported(call, make(batch=2), tmp_path, axes=[[0], [], [], [0, 1], [0, 1]])
    for batch, queries in ((2, 0), (0, 3)):
        exported.assert_right_for(make(batch, queries))


@each_op_with_levels
def test_another_number_of_levels_is_refused(call, make, tmp_path):
    example = make()
    exported = Exported(call, example, tmp_path, axes=[list(range(t.ndim)) for t in example])
    with pytest.raises(Exception, match="Reshape"):
        exported(*make(sizes=((4, 5), (2, 3), (1, 2))))


@each_exporter
def test_convolution_with_any_batch_and_size(dynamo, tmp_path):
    window = {"stride": (2, 1), "padding": (1, 2), "dilation": (1, 3)}
    make = partial(for_convolution, channels=(12, 6), groups=3, offset_groups=2, **window)
    axes = [[0, 2, 3], [0, 2, 3], [], [], [0, 2, 3]]
    exported = Exported(partial(convolve, **window), make(size=(7, 6)), tmp_path, dynamo, axes)
    assert exported.operators["GridSample"] == 1
    for batch, size in ((3, (6, 9)), (1, (1, 1))):
        _, offset, _, _, mask = inputs = make(batch=batch, size=size)
        lose_some(offset.unflatten(1, (-1, 2)).movedim(2, -1), mask)
        exported.assert_right_for(inputs)


@each_exporter
def test_half_convolution_without_bias_or_mask(dynamo, tmp_path):
    image, offset, weight, _, _ = for_convolution()
    inputs = image.half(), offset, weight.half()
    Exported(convolve, inputs, tmp_path, dynamo).assert_right_for(inputs)


@each_op
@pytest.mark.parametrize("opset", [11, 15])
def test_an_opset_without_grid_sample_is_refused_by_number(call, make, opset, tmp_path):
    with pytest.raises(Exception, match=rf"opset version {opset} is not supported.* version 16"):
        Exported(call, make(), tmp_path, opset=opset)
