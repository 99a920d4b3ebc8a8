"""The box test, through the calls that expose it."""

import math

import pytest
import torch
from comparisons import check_membership, part_and_all
from scenes import clear_of_borders, random_boxes, random_points

from driving_ops_testing.compare import assert_identical

BOX = [0.0, 0, 0, 4, 2, 2, 0]


@pytest.mark.parametrize(("z_origin", "bottom"), [("bottom", 0), ("center", -1)])
def test_sides_are_open_and_top_and_bottom_are_closed(backend, z_origin, bottom):
    inside = [[0, 0, 0], [0, 0, 2], [1.999, 0.999, 1], [-1.999, -0.999, 1]]
    outside = [[2, 0, 1], [-2, 0, 1], [0, 1, 1], [0, -1, 1], [0, 0, 2.001], [0, 0, -0.001]]
    points = torch.tensor([inside + outside]) + torch.tensor([0, 0, bottom])
    first, _ = part_and_all(backend, points, torch.tensor([[BOX]]), z_origin)
    assert first.tolist() == [[0] * 4 + [-1] * 6]


def test_boxes_that_hold_nothing(backend):
    faults = [(column, value) for column in range(7) for value in (math.nan, math.inf, -math.inf)]
    faults += [(column, value) for column in (3, 4, 5) for value in (0, -1)]
    boxes = torch.tensor(BOX).repeat(1, len(faults) + 1, 1)
    for row, (column, value) in enumerate(faults):
        boxes[0, row, column] = value
    first, every = part_and_all(backend, torch.zeros(1, 1, 3), boxes)
    assert (first.item(), every.sum().item()) == (len(faults), 1)


def test_cuda_turns_a_box_as_the_cpu_does(backend):
    if backend.kind != "cuda":
        pytest.skip("is about CUDA's own sine")
    from driving_ops.roiaware_pool3d.planes import as_planes  # needs Triton

    any_bits = torch.randint(-(2**31), 2**31, (600,)).int().view(torch.float32)
    # Of all float32 numbers, the first lies nearest to a multiple of a quarter turn.
    special = torch.tensor([16367173 * 2.0**72, 0, 1e-45, 3.4e38, math.inf, math.nan])
    yaw = torch.cat([special, torch.arange(-40, 40) * math.pi / 4, torch.randn(300) * 4, any_bits])
    boxes = backend.put(yaw[None, :, None].repeat(1, 1, 7))
    expected = torch.stack([yaw.double().cos(), yaw.double().sin()]).float()
    assert_identical(as_planes(boxes[..., :3], boxes)[1][0, 6:], expected)


def test_points_that_are_not_finite_are_in_no_box(backend):
    points = torch.cat([torch.diag(torch.full((3,), x)) for x in (math.nan, math.inf, -math.inf)])
    first, every = part_and_all(
        backend, points[None], torch.tensor([[[0, 0, -1e38, *[3e38] * 3, 0]]])
    )
    assert (first == -1).all()
    assert not every.any()


@pytest.mark.parametrize("sizes", [(1, 1, 1), (3, 65, 33), (2, 513, 5), (1, 31, 70)])
def test_sizes_across_tile_borders(backend, sizes):
    batch, count, box_count = sizes
    boxes = [random_boxes(box_count) for _ in range(batch)]
    points = [clear_of_borders(entry, random_points(count)) for entry in boxes]
    check_membership(backend, torch.stack(points), torch.stack(boxes))


@pytest.mark.parametrize("sizes", [(0, 5, 2), (2, 0, 2), (2, 5, 0)])
def test_empty_input(backend, sizes):
    batch, count, box_count = sizes
    actual = part_and_all(backend, torch.zeros(batch, count, 3), torch.ones(batch, box_count, 7))
    assert_identical(actual, (torch.full((batch, count), -1).int(), torch.zeros(sizes).int()))


@pytest.mark.full_size
def test_scans(backend, scans):
    boxes = scans.proposals(64)
    points = clear_of_borders(boxes, scans.front[:, :3])
    points = torch.stack([points, points[torch.randperm(len(points))]])
    assert check_membership(backend, points, torch.stack([boxes, boxes.flip(0)])).sum() > 1000


@pytest.mark.cpu_only
@pytest.mark.parametrize("shift", [(1e6, 0), (-300, 1e6), (-1e6, -1e6)])
@pytest.mark.parametrize("strays", [1, 100])
def test_stray_and_giant_boxes_keep_their_points(backend, shift, strays):
    boxes, points = random_boxes(512), random_points(1200)
    boxes[:strays, :2] += torch.tensor(shift)
    points[:600, :2] += torch.tensor(shift)
    boxes[-1, 2:6] = torch.tensor([-9, 1e7, 1e7, 20])
    inside = check_membership(backend, points[None], boxes[None])[0]
    assert inside[:600, 0].any()
    assert inside[:, -1].all()


@pytest.mark.cpu_only
@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (1e4, 1), (1e7, 1), (0, 1e-38), (0, 1e37)])
def test_pruning_keeps_points_within_rounding_of_a_corner(backend, offset, scale):
    signs = torch.tensor([[1.0, 1], [1, -1], [-1, 1], [-1, -1]]).repeat(50, 1)
    boxes = random_boxes(40)
    boxes[::4, 6] = torch.arange(10) * math.pi / 2
    local = signs * boxes[:, None, 3:5] / 2 * (1 + 2e-7 * torch.randn(40, 200, 2))
    turned = torch.view_as_complex(local) * torch.exp(1j * boxes[:, 6:])
    corners = boxes[:, None, :2] + torch.view_as_real(turned)
    points = torch.cat([corners, boxes[:, None, 2:3].expand(-1, 200, 1) + 0.5], 2) * scale
    boxes[:, :6] *= scale
    points[..., :2] += offset
    boxes[:, :2] += offset
    assert check_membership(backend, points.view(1, -1, 3), boxes[None]).any()
    assert check_membership(backend, points, boxes[:, None]).any()
