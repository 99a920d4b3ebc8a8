"""torch.jit.trace records numbers as constants, so it must not be given one that can change."""

import pytest
import torch
from clouds import UNIT

from driving_ops.voxelize import dynamic_voxelize, hard_voxelize, pillar_scatter
from driving_ops_testing.compare import assert_identical

pytestmark = [pytest.mark.cpu_only, pytest.mark.filterwarnings("ignore")]

FEATURES, COORS = torch.ones(2, 3), torch.tensor([[0, 1, 1, 0], [1, 2, 0, 0]])


def written_in_place(x):
    shape = torch.tensor([2, 3])
    shape[0] = x.shape[0]
    return shape


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("batch_size", lambda x: pillar_scatter(FEATURES, COORS, x.shape[0], (2, 3))),
        ("batch_size", lambda x: pillar_scatter(FEATURES, COORS, x.long().max() + 1, (2, 3))),
        ("output_shape", lambda x: pillar_scatter(FEATURES, COORS, 2, x.shape)),
        ("output_shape", lambda x: pillar_scatter(FEATURES, COORS, 2, x[0, :2].long())),
        ("output_shape", lambda x: pillar_scatter(FEATURES, COORS, 2, written_in_place(x))),
        ("max_voxels", lambda x: hard_voxelize(x, *UNIT, 5, x.shape[0]).voxels),
        ("voxel_sizes", lambda x: dynamic_voxelize(x, x[0], UNIT[1])),
        ("coor_ranges", lambda x: dynamic_voxelize(x, UNIT[0], [0, 0, 0, 1, 1, x.max()])),
    ],
)
def test_a_number_from_the_inputs_is_refused(name, call):
    x = torch.ones(1, 3)
    call(x)
    with pytest.raises(NotImplementedError, match=f"{name} must not come from .* torch.export"):
        torch.jit.trace(call, x)


def test_numbers_from_a_models_own_tensors_are_traced():
    class Canvas(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("shape", torch.tensor([2, 4, 4]))
            self.sizes = torch.tensor(UNIT[0])

        def forward(self, points):
            coors = torch.nn.functional.pad(dynamic_voxelize(points, self.sizes, UNIT[1]), (1, 0))
            return pillar_scatter(points, coors, self.shape[0], self.shape[1:])

    points = torch.rand(9, 3) * 4
    assert_identical(torch.jit.trace(Canvas(), points[:2])(points), Canvas()(points))


@pytest.mark.integration
def test_onnx_keeps_a_shape_that_is_an_input(tmp_path):
    pytest.importorskip("onnx")
    onnxruntime = pytest.importorskip("onnxruntime")

    class Canvas(torch.nn.Module):
        def forward(self, shape):
            return pillar_scatter(FEATURES, COORS, 2, shape)

    path, shape = tmp_path / "canvas.onnx", torch.tensor([3, 5])
    torch.onnx.export(Canvas(), (torch.tensor([2, 3]),), path, input_names=["s"], dynamo=False)
    (canvas,) = onnxruntime.InferenceSession(path).run(None, {"s": shape.numpy()})
    assert_identical(torch.from_numpy(canvas), Canvas()(shape))
