import numpy as np
import pytest
import torch
from clouds import POINT_PILLARS

from driving_ops.voxelize import pillar_scatter, voxelize_batch
from driving_ops.voxelize.pillar_scatter import reference
from driving_ops_testing.calls import step
from driving_ops_testing.compare import assert_close, assert_identical


def check(backend, features, coors, *settings):
    def run(function, rows, cells):
        return step(lambda x: function(x, cells, *settings), [rows.detach().requires_grad_()])

    expected = run(reference.pillar_scatter, features.double(), coors)
    assert_close(run(pillar_scatter, *backend.put(features, coors)), expected, terms=8)


@pytest.mark.parametrize(("layout", "cell"), [("XYZ", [4, 2, -9]), ("ZYX", [77, 2, 4])])
def test_layouts_and_ignored_z(backend, layout, cell):
    features, coors = backend.put(torch.tensor([[5.0, 6.0]]), torch.tensor([[1, *cell]]))
    expected = torch.zeros(2, 2, 3, 5)
    expected[1, :, 2, 4] = torch.tensor([5.0, 6.0])
    assert_identical(pillar_scatter(features, coors, 2, (3, 5), layout), expected)


def test_rows_outside_are_dropped_and_not_wrapped(backend):
    edges = [
        (0, -1),
        (0, 2),
        (1, -1),
        (1, 5),
        (2, -1),
        (2, 3),
        (0, 2**32),
        (1, 2**32),
        (2, 2**63 - 1),
    ]
    coors = torch.ones(len(edges), 4, dtype=torch.int64)
    for row, (column, value) in enumerate(edges):
        coors[row, column] = value
    features = backend.put(torch.full((len(edges), 3), torch.nan, requires_grad=True))
    result = pillar_scatter(features, backend.put(coors), 2, (3, 5))
    result.sum().backward()
    assert not result.any()
    assert not features.grad.any()


@pytest.mark.parametrize("half", [torch.float16, torch.bfloat16])
def test_halves_sum_in_float32(backend, half):
    count = 300 if backend.interpreted else 4096
    features, coors = torch.ones(count, 1, dtype=half), torch.zeros(count, 4, dtype=torch.int32)
    assert pillar_scatter(*backend.put(features, coors), 1, (1, 1)).item() == count


@pytest.mark.parametrize(
    ("rows", "channels", "batch"),
    [(0, 4, 2), (5, 0, 2), (5, 4, 0), (30, 1, 1), (30, 33, 2), (9, 130, 2)],
)
def test_sizes(backend, rows, channels, batch):
    check(backend, torch.randn(rows, channels), torch.randint(0, 3, (rows, 4)), batch, (2, 9))


def test_sizes_as_numpy_and_tensors(backend):
    inputs = backend.put(torch.randn(6, 2), torch.randint(0, 2, (6, 4)))
    expected = pillar_scatter(*inputs, 2, (3, 4))
    assert_identical(
        pillar_scatter(*inputs, inputs[1][:, 0].max() * 0 + 2, np.array([3, 4])), expected
    )
    assert_identical(pillar_scatter(*inputs, np.int64(2), torch.tensor([3, 4])), expected)


@pytest.mark.full_size
def test_scans(backend, scans):
    _, coors, _ = voxelize_batch([scans.front, scans.surround[:, :4]], *POINT_PILLARS, "ZYX")
    check(backend, torch.randn(len(coors), 5), coors, 2, (496, 432), "ZYX")


@pytest.mark.cpu_only
@pytest.mark.integration
@pytest.mark.filterwarnings("ignore")
def test_onnx_keeps_a_batch_size_that_is_read_from_coors(tmp_path):
    pytest.importorskip("onnx")
    onnxruntime = pytest.importorskip("onnxruntime")

    class Canvas(torch.nn.Module):
        def forward(self, features, coors):
            return pillar_scatter(features, coors, coors[-1, 0] + 1, (2, 3))

    features, path = torch.rand(2, 4), tmp_path / "canvas.onnx"
    example = torch.zeros(2, 4, dtype=torch.int32)
    torch.onnx.export(Canvas(), (features, example), path, input_names=["f", "c"], dynamo=False)
    coors = torch.tensor([[0, 1, 1, 0], [2, 2, 0, 0]], dtype=torch.int32)
    feed = {"f": features.numpy(), "c": coors.numpy()}
    (canvas,) = onnxruntime.InferenceSession(path).run(None, feed)
    assert_identical(torch.from_numpy(canvas), Canvas()(features, coors))


@pytest.mark.integration
def test_compiles_with_a_tensor_batch_size(backend):
    inputs = *backend.put(torch.rand(2, 4), torch.ones(2, 4).int()), torch.tensor(2), (2, 3)
    compiled = torch.compile(pillar_scatter, fullgraph=True, backend="aot_eager")
    with torch._dynamo.config.patch(capture_scalar_outputs=True):
        assert_identical(compiled(*inputs), pillar_scatter(*inputs))
