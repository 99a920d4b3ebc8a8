import numpy as np
import pytest
import torch
from scenes import with_gradients

from driving_ops.bev_pool import frustum_points, plan_splat
from driving_ops.bev_pool.frustum_points import reference
from driving_ops.bev_pool.tiling import FRUSTUM_DEPTHS
from driving_ops_testing.compare import assert_identical


def cameras(batch=2, count=3, **changes):
    intrinsics = torch.tensor([[9.0, 0, 4], [0, 8, 3], [0, 0, 1]])
    return {
        "intrinsics": intrinsics + torch.rand(batch, count, 3, 3) / 50,
        "camera_to_ego": torch.randn(batch, count, 4, 4),
        "depths": torch.tensor([1.0, 2.5, 4]),
        "image_size": (6, 9),
        "feature_size": (2, 5),
        "post_rots": torch.eye(3) + torch.rand(batch, count, 3, 3) / 50,
        "post_trans": torch.rand(batch, count, 3),
    } | changes


def assert_near(actual, expected):
    """To float32's precision at the scale of the largest value."""
    scale = expected.abs().max().item()
    torch.testing.assert_close(actual.cpu().double(), expected.double(), rtol=0, atol=1e-5 * scale)


def test_a_camera_that_looks_along_x(backend):
    intrinsics = torch.tensor([[2.0, 0, 4], [0, 2, 1], [0, 0, 1]]).view(1, 1, 3, 3)
    pose = torch.tensor([[0.0, 0, 1, 1], [-1, 0, 0, 0], [0, -1, 0, 2], [0, 0, 0, 1]])
    inputs = backend.put(intrinsics, pose.view(1, 1, 4, 4), torch.tensor([10]))
    points = frustum_points(*inputs, np.array([3, 9]), torch.tensor([2, 3]))
    expected = [[[11.0, y, z] for y in (20, 0, -20)] for z in (7, -3)]
    assert_identical(points[0, 0, 0], torch.tensor(expected))


@pytest.mark.parametrize("feature_size", [(1, 1), (3, 1), (23, 47)])
def test_feature_sizes(backend, feature_size):
    arguments = cameras(1, 2, feature_size=feature_size)
    assert_near(frustum_points(**backend.put(arguments)), reference.frustum_points(**arguments))


@pytest.mark.parametrize("count", [FRUSTUM_DEPTHS, 2 * FRUSTUM_DEPTHS + 1])
def test_depths_across_tasks(backend, count):
    arguments = cameras(depths=torch.rand(count) * 9)
    assert_near(frustum_points(**backend.put(arguments)), reference.frustum_points(**arguments))


def test_undoes_resize_crop_and_flip(backend, scans):
    rig = scans.intrinsics[None], scans.camera_to_ego[None], torch.tensor([1.0, 59.5])
    # Halving 901 x 1601 and cropping 150 rows leaves the lower 601 rows of the image.
    post_rots = torch.diag(torch.tensor([-0.5, 0.5, 1])).expand(1, 6, 3, 3)
    post_trans = torch.tensor([800.0, -150, 0]).expand(1, 6, 3)
    points = frustum_points(*backend.put(*rig, (301, 801), (3, 5), post_rots, post_trans))
    assert_near(points.flip(4), reference.frustum_points(*rig, (901, 1601), (4, 5))[:, :, :, 1:])


@pytest.mark.parametrize(
    "absent", [(), ("post_rots",), ("post_trans",), ("post_rots", "post_trans")]
)
def test_gradients(backend, absent):
    inputs = list(cameras(**dict.fromkeys(absent)).values())
    for value in inputs:
        if isinstance(value, torch.Tensor):
            value.requires_grad_()
    points, gradients = with_gradients(frustum_points, *backend.put(inputs))
    expected_points, expected = with_gradients(reference.frustum_points, *inputs)
    for found, wanted in zip((points, *gradients), (expected_points, *expected), strict=True):
        assert_near(found, wanted)


FAR = torch.tensor([440 * 1024, 5274 * 1024, 0], dtype=torch.float64)


def moved(pose, shift):
    pose = pose.to(torch.float64, copy=True)
    pose[..., :3, 3] += shift
    return pose


def test_float64_poses_lose_nothing_in_map_coordinates(backend):
    arguments = cameras(feature_size=(4, 4))
    arguments["camera_to_ego"] = moved(arguments["camera_to_ego"], FAR + 0.2)
    points = frustum_points(**backend.put(arguments))
    tolerance = 1e-5 if backend.kind == "npu" else 1e-8
    expected = reference.frustum_points(**arguments)
    torch.testing.assert_close(points.cpu(), expected, rtol=0, atol=tolerance)


def test_map_coordinates_fall_in_the_same_cells_as_near_zero(backend):
    arguments, corner = cameras(), torch.tensor([8.0, 8, 8], dtype=torch.float64)

    def ranks(shift):
        pose = moved(arguments["camera_to_ego"], shift)
        points = frustum_points(**backend.put(arguments | {"camera_to_ego": pose}))
        return plan_splat(
            points, [0.25, 0.25, 16], torch.cat([shift - corner, shift + corner])
        ).ranks()

    near = ranks(FAR * 0)
    assert len(near[0]) > 100
    assert_identical(ranks(FAR), near)


def test_gradients_in_map_coordinates(backend):
    inputs = list(cameras().values())
    inputs[1] = moved(inputs[1], FAR)
    leaves = [value.requires_grad_() for value in inputs if isinstance(value, torch.Tensor)]
    _, gradients = with_gradients(frustum_points, *backend.put(inputs))
    _, expected = with_gradients(reference.frustum_points, *inputs)
    for leaf, found, wanted in zip(leaves, gradients, expected, strict=True):
        assert found.dtype == leaf.dtype
        assert_near(found, wanted)


@pytest.mark.parametrize("other", [torch.bfloat16, torch.float64])
@pytest.mark.parametrize("name", ["intrinsics", "depths", "post_rots", "post_trans"])
def test_another_dtype_beside_a_float32_pose_changes_no_other_argument(backend, name, other):
    arguments = cameras()
    converted = arguments[name].to(other)
    expected = frustum_points(**backend.put(arguments | {name: converted.float()}))
    assert_identical(frustum_points(**backend.put(arguments | {name: converted})), expected)


def test_the_op_that_stored_programs_call_still_gives_float32(backend):
    intrinsics, pose, depths, *sizes, post_rots, post_trans = backend.put(list(cameras().values()))
    stored = torch.ops.driving_ops.bev_frustum_points
    points = stored(intrinsics, pose.double(), depths, post_rots, post_trans, *sizes)
    assert_identical(
        points, frustum_points(intrinsics, pose, depths, *sizes, post_rots, post_trans)
    )


def test_gradients_ignore_the_default_dtype(backend):
    inputs = backend.put(list(cameras().values())[:5])
    inputs[0].requires_grad_()
    points = frustum_points(*inputs)
    weights = torch.ones_like(points)
    (expected,) = torch.autograd.grad(points, inputs[0], weights, retain_graph=True)
    torch.set_default_dtype(torch.float64)
    try:
        (gradient,) = torch.autograd.grad(points, inputs[0], weights)
    finally:
        torch.set_default_dtype(torch.float32)
    assert torch.equal(gradient, expected)


def test_second_derivative(backend):
    def second(lift, arguments):
        loss, intrinsics = lift(**arguments).square().sum(), arguments["intrinsics"]
        (first,) = torch.autograd.grad(loss, intrinsics, create_graph=True)
        return torch.autograd.grad(first.sum(), intrinsics)[0]

    arguments = cameras()
    arguments["intrinsics"].requires_grad_()
    expected = second(reference.frustum_points, arguments)
    assert_near(second(frustum_points, backend.put(arguments)), expected)


@pytest.mark.integration
@pytest.mark.parametrize("pose_dtype", [torch.float32, torch.float64])
def test_gradients_compile_and_ignore_autocast(backend, pose_dtype):
    inputs = backend.put(list(cameras().values()))
    inputs[1] = inputs[1].to(pose_dtype)
    inputs[0].requires_grad_()
    compiled = torch.compile(frustum_points, fullgraph=True, dynamic=True, backend="aot_eager")
    with torch.autocast(backend.device.type, torch.bfloat16):
        _, (gradient,) = with_gradients(compiled, *inputs)
    assert_near(gradient, with_gradients(frustum_points, *inputs)[1][0].cpu())


@pytest.mark.parametrize(
    "change", [{"batch": 0}, {"count": 0}, {"depths": torch.ones(0)}, {"feature_size": (0, 3)}]
)
def test_empty(backend, change):
    arguments = cameras(**change)
    arguments["intrinsics"].requires_grad_()
    points, (gradient,) = with_gradients(frustum_points, *backend.put(list(arguments.values())))
    assert points.shape == reference.frustum_points(**arguments).shape
    assert not gradient.any()


@pytest.mark.parametrize("name", ["intrinsics", "post_rots"])
@pytest.mark.parametrize("value", [0, torch.nan])
def test_a_matrix_with_no_inverse(backend, name, value):
    arguments = cameras()
    arguments[name][1, 2] = value
    if backend.accelerated:
        finite = frustum_points(**backend.put(arguments)).isfinite().flatten(2)
        assert finite.any(2).tolist() == [[True] * 3, [True, True, False]]
    else:
        with pytest.raises(ValueError, match=rf"{name}\[1, 2\] must be finite and invertible"):
            frustum_points(**arguments)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"intrinsics": torch.ones(2, 3, 4, 4)}, ValueError, r"intrinsics .* \[B, N, 3, 3\]"),
        ({"post_trans": torch.ones(2, 1, 3)}, ValueError, "N = 3 as in intrinsics"),
        ({"depths": (1, 60, 0.5)}, TypeError, "depths must be a torch.Tensor, got tuple"),
        ({"image_size": (0, 9)}, ValueError, "image_size must be at least 1, got 0"),
        ({"feature_size": (2.0, 3)}, TypeError, "feature_size must be an integer"),
        ({"feature_size": (2**15, 2**15)}, ValueError, r"at most 2\^31 - 1"),
    ],
)
def test_errors_name_their_cause(backend, change, error, message):
    with pytest.raises(error, match=message):
        frustum_points(**backend.put(cameras(**change)))
