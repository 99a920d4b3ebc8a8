"""Which points `roipoint_pool3d` takes, and their gradients."""

import math
from functools import partial

import numpy as np
import pytest
import torch
from scenes import clouds_with_boxes

from driving_ops.roiaware_pool3d import RoIPointPool3d, points_in_boxes_all, roipoint_pool3d
from driving_ops.roiaware_pool3d.roipoint_pool3d import reference
from driving_ops.roiaware_pool3d.roipoint_pool3d.tiling import POINT_BYTES, tile_search
from driving_ops_testing import memory
from driving_ops_testing.calls import step
from driving_ops_testing.chips import CHIPS
from driving_ops_testing.compare import assert_identical
from driving_ops_testing.tiling import assert_covers_once, assert_fits


def check(backend, inputs, samples, **settings):
    """Rows are copied, and the gradients' weights are quarters, so nothing is rounded."""
    found, expected = (
        step(partial(pool, num_sampled_points=samples, **settings), arguments)
        for pool, arguments in (
            (roipoint_pool3d, backend.put(inputs)),
            (reference.roipoint_pool3d, inputs),
        )
    )
    assert_identical(found, expected)
    return found[0]


def test_points_repeat_in_turn(backend):
    points = torch.tensor([[[9.0, 0, 0], [1, 0, 0], [-1, 0, 0]]], requires_grad=True)
    features = torch.tensor([[[10.0], [11], [12]]], requires_grad=True)
    boxes = torch.tensor([[[0.0, 0, 0, 4, 2, 2, 0], [0, 5, 0, 4, 2, 2, 0]]])
    points, features, boxes = backend.put(points, features, boxes)
    pooled, empty = RoIPointPool3d(np.int64(5), z_origin="center")(points, features, boxes)
    first, second = [1, 0, 0, 11], [-1, 0, 0, 12]
    assert pooled.tolist() == [[[first, second, first, second, first], [[0] * 4] * 5]]
    assert_identical(empty, torch.tensor([[0, 1]], dtype=torch.int32))
    pooled.sum().backward()
    assert features.grad.flatten().tolist() == points.grad[0, :, 1].tolist() == [0, 3, 2]


@pytest.mark.parametrize(("samples", "z_origin"), [(1, "bottom"), (300, "center")])
def test_clouds_of_several_tiles(backend, samples, z_origin):
    points, features, boxes = clouds_with_boxes(2, 2600, 5, 2)
    boxes[:, 0, 3:5] = 0.4
    points.detach()[1, :2100] += 50  # nothing comes before the last tile
    _, empty = check(backend, (points, features, boxes), samples, z_origin=z_origin)
    assert not empty.all()


def test_runs_and_gaps_of_every_length(backend):
    """Runs of 1 to 48 points inside, each with a gap of its own length after it."""
    lengths = torch.arange(1, 49).repeat_interleave(2)
    points = torch.zeros(1, int(lengths.sum()), 3)
    points[0, :, 0] = (torch.arange(96) % 2 * 9).repeat_interleave(lengths)
    numbers = torch.arange(points.shape[1]).float().view(1, -1, 1).repeat(1, 1, 2)
    box = torch.tensor([[[0.0, 0, -1, 2, 2, 2, 0]]])
    check(backend, (points.requires_grad_(), numbers.requires_grad_(), box), 1200)


def test_padding_and_points_that_are_not_finite_are_left_out(backend):
    points, features, boxes = clouds_with_boxes(1, 40, 5, 3)
    points.detach()[0, :3] = torch.tensor([math.nan, math.inf, -math.inf]).diag()
    features.detach()[0, :3] = math.nan
    boxes[0, 0], boxes[0, 1, 6], boxes[0, 2, 3] = 0, math.nan, -3
    pooled, empty = check(backend, (points, features, boxes), 7)
    assert empty[0, :3].tolist() == [1, 1, 1]
    assert pooled.isfinite().all()


@pytest.mark.parametrize("sizes", [(0, 9, 2, 3), (2, 0, 2, 3), (2, 9, 0, 3), (2, 9, 2, 0)])
def test_empty_input(backend, sizes):
    batches, points, boxes, channels = sizes
    inputs = [torch.zeros(batches, points, width, requires_grad=True) for width in (3, channels)]
    inputs = backend.put(*inputs, torch.tensor([0.0, 0, -1, 2, 2, 2, 0]).expand(batches, boxes, 7))
    pooled, empty = roipoint_pool3d(*inputs, 4)
    assert_identical(pooled, torch.zeros(batches, boxes, 4, 3 + channels))
    assert (empty == int(points == 0)).all()
    pooled.sum().backward()
    assert inputs[0].grad.sum() == (batches * boxes * 4 * 3 if points else 0)
    assert inputs[1].grad.shape == inputs[1].shape


@pytest.mark.parametrize(
    ("point_dtype", "feature_dtype", "widest"),
    [
        (torch.float32, torch.bfloat16, torch.float32),
        (torch.float16, torch.float32, torch.float32),
        (torch.float16, torch.bfloat16, torch.float32),
        (torch.bfloat16, torch.float16, torch.float32),
        (torch.bfloat16, torch.bfloat16, torch.bfloat16),
        (torch.float64, torch.float32, torch.float64),
        (torch.float32, torch.float64, torch.float64),
    ],
)
def test_rows_take_the_wider_dtype(backend, point_dtype, feature_dtype, widest):
    if backend.kind == "npu" and widest == torch.float64:
        pytest.skip("an NPU has no float64")
    points = torch.tensor([[[60, 0, 0.5], [65.2, 0, 0.5]]], dtype=point_dtype, requires_grad=True)
    features = torch.tensor([[[1], [0.1]]], dtype=feature_dtype, requires_grad=True)
    boxes = torch.tensor([[[65.0, 0, 0, 1, 1, 1, 0]]])
    points, features, boxes = backend.put(points, features, boxes)
    with torch.autocast(backend.device.type, torch.bfloat16):
        pooled, _ = roipoint_pool3d(points, features, boxes, 2)
    assert pooled.dtype == widest
    assert pooled[0, 0].tolist() == [points[0, 1].tolist() + features[0, 1].tolist()] * 2
    pooled.sum().backward()
    assert_identical(points.grad, torch.tensor([[[0] * 3, [2] * 3]], dtype=point_dtype))
    assert_identical(features.grad, torch.tensor([[[0], [2]]], dtype=feature_dtype))


def test_stored_programs_get_the_dtype_of_the_features(backend):
    """They call the op itself, and pass its rows to layers that were traced for that dtype."""
    points, features, boxes = backend.put(clouds_with_boxes(1, 9, 2, 1))
    inputs = points, features.bfloat16(), boxes, 2
    pooled, _, _ = torch.ops.driving_ops.roipoint_pool3d(*inputs, "bottom")
    assert_identical(pooled, roipoint_pool3d(*inputs)[0].bfloat16())


@pytest.mark.integration
def test_mixed_dtypes_compile(backend):
    points, features, boxes = clouds_with_boxes(1, 9, 2, 1)
    inputs = backend.put(points, features.bfloat16(), boxes)
    pool = RoIPointPool3d(3)
    compiled = torch.compile(pool, fullgraph=True, backend="aot_eager")
    assert_identical(step(compiled, inputs), step(pool, inputs))


@pytest.mark.parametrize("name", ["points", "point_features"])
def test_integers_are_not_widened_but_refused(backend, name):
    points, features, boxes = backend.put(clouds_with_boxes(1, 9, 2, 1))
    inputs = {"points": points, "point_features": features}
    with pytest.raises(TypeError, match=rf"^{name} must be float32.* got torch\.int64"):
        roipoint_pool3d(**inputs | {name: inputs[name].long()}, boxes=boxes, num_sampled_points=2)


def test_boxes_get_no_gradient(backend):
    points, features, boxes = backend.put(clouds_with_boxes(1, 9, 2, 1))
    roipoint_pool3d(points.detach(), features.detach(), boxes.requires_grad_(), 2)[
        0
    ].sum().backward()
    assert boxes.grad is None


@pytest.mark.full_size
def test_a_scan_agrees_with_points_in_boxes(backend, scans):
    points, boxes = backend.put(scans.front[None, :, :3], scans.proposals(32)[None])
    numbers = torch.arange(points.shape[1], device=backend.device).float().view(1, -1, 1)
    pooled, _ = roipoint_pool3d(points, numbers, boxes, 512)
    for picks, inside in zip(
        pooled[0, ..., 3], points_in_boxes_all(points, boxes)[0].T, strict=True
    ):
        assert picks.tolist() == ((inside.nonzero().flatten().tolist() or [0]) * 512)[:512]


@pytest.mark.parametrize(
    ("samples", "error"), [(0, ValueError), (10**9, ValueError), (2.0, TypeError)]
)
def test_errors_name_the_sample_count(backend, samples, error):
    with pytest.raises(error, match="num_sampled_points must"):
        roipoint_pool3d(*backend.put(clouds_with_boxes(1, 9, 2, 5000)), samples)


@pytest.mark.cpu_only
@pytest.mark.memory
def test_no_table_of_points_and_boxes_is_made():
    points, features = torch.rand(1, 2**16, 3), torch.zeros(1, 2**16, 1)
    boxes = torch.tensor([0.5, 0.5, 0, 1, 1, 1, 0]).expand(1, 4096, 7)
    assert memory.peak_extra_bytes(lambda: roipoint_pool3d(points, features, boxes, 4)) < 2**24


def test_few_host_calls_and_no_wait(backend, host_calls, device_log):
    inputs = clouds_with_boxes(2, 30, 2, 13)
    device_log.synchronisations.clear()
    host_calls(RoIPointPool3d(4), *inputs).assert_within(
        *((5, 3) if backend.kind == "cuda" else (8, 5))
    )
    assert device_log.synchronisations == []


@pytest.mark.parametrize("boxes", [0, 1, 513, 10**6])
def test_the_search_covers_every_box_and_fits(boxes):
    for chip in CHIPS:
        plan = tile_search(boxes, chip)
        assert plan.split.tasks == boxes
        assert_covers_once(plan.split, chip)
        assert_fits(plan.tile_points * POINT_BYTES[chip.kind], chip)


@pytest.mark.kernel_compile
def test_point_rcnn_compiles(compile_kernels):
    features = torch.zeros(2, 16384, 130, requires_grad=True)

    def train():
        pooled, _ = roipoint_pool3d(torch.zeros(2, 16384, 3), features, torch.zeros(2, 8, 7), 512)
        pooled.sum().backward()

    compiled = compile_kernels.inspect(train)
    warnings = {one.kernel: one.scalar_warnings for one in compiled if one.scalar_warnings}
    assert {"search_kernel", "repeat_kernel", "gather_kernel"} <= {one.kernel for one in compiled}
    assert "search_kernel" not in warnings
