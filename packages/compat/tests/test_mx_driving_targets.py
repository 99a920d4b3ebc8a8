"""CenterPoint's targets in `mx_driving`, against loops over objects and cells."""

import itertools
import math

import mx_driving as sdk
import numpy as np
import pytest
import torch
from inputs import given

# Nothing is the same along x and y, so a swap shows.
FACTOR, OVERLAP, LEAST_RADIUS, VOXEL, LOW, MAP = 2, 0.1, 1, (0.25, 0.5), (-4.0, -6.0), (15, 11)
GRID = FACTOR, OVERLAP, LEAST_RADIUS, *VOXEL, *LOW, *MAP
HEAD = FACTOR, OVERLAP, LEAST_RADIUS, VOXEL, LOW, MAP


def some_boxes(count, columns=9):
    """Some lie beyond each side of the map, and some have no size."""
    boxes = torch.rand(count, columns) * 14 - 7
    boxes[:, 3:6] = torch.rand(count, 3) * 8
    boxes[1::7, 3], boxes[2::7, 4] = 0, 0
    return boxes


def radius_of(w, h):
    o = OVERLAP
    first = (w + h + math.sqrt((w + h) ** 2 - 4 * w * h * (1 - o) / (1 + o))) / 2
    second = w + h + math.sqrt((w + h) ** 2 - 4 * w * h * (1 - o))
    third = math.sqrt((o * (w + h)) ** 2 + 4 * o * (1 - o) * w * h) - o * (w + h)
    return max(int(min(first, second, third)), LEAST_RADIUS)


def gaussian(boxes, norm_bbox=True, with_velocity=True, flip_angle=False, max_objs=500):
    count = min(len(boxes), max_objs)
    cells, radii = torch.zeros(count, 2).int(), torch.zeros(count).int()
    mask, flat = torch.zeros(max_objs).byte(), torch.zeros(max_objs).long()
    targets = torch.zeros(max_objs, boxes.shape[1] + 1)
    for k, (x, y, z, dx, dy, dz, yaw, *rest) in enumerate(boxes[:count].tolist()):
        u, v = (x - LOW[0]) / VOXEL[0] / FACTOR, (y - LOW[1]) / VOXEL[1] / FACTOR
        cells[k, 0], cells[k, 1] = int(u), int(v)
        radii[k] = radius_of(dx / VOXEL[0] / FACTOR, dy / VOXEL[1] / FACTOR)
        if dx > 0 and dy > 0 and 0 <= int(u) < MAP[0] and 0 <= int(v) < MAP[1]:
            mask[k], flat[k] = 1, int(v) * MAP[0] + int(u)
            sizes = [math.log(size) if norm_bbox else size for size in (dx, dy, dz)]
            heading = [math.sin(yaw), math.cos(yaw)][:: -1 if flip_angle else 1]
            targets[k] = torch.tensor([u - int(u), v - int(v), z, *sizes, *heading, *rest])
    return cells, radii, mask, flat, targets


def draw(mask, labels, cells, radii, size_x, size_y, classes):
    heatmap = np.zeros((classes, size_y, size_x), np.float32)
    for k, (x, y, r) in enumerate(zip(*cells.tolist(), radii.tolist(), strict=True)):
        if mask[k] and 1 <= labels[k] <= classes:
            plane, sigma = heatmap[int(labels[k]) - 1], (2 * r + 1) / 6
            for i, j in itertools.product(range(-r, r + 1), repeat=2):
                if 0 <= x + i < size_x and 0 <= y + j < size_y:
                    value = math.exp(-(i * i + j * j) / (2 * sigma**2))
                    plane[y + j, x + i] = max(plane[y + j, x + i], value)
    return torch.from_numpy(heatmap)


def assign(boxes, labels, *options):
    cells, radii, mask, flat, targets = gaussian(boxes, *options)
    return draw(mask, labels, cells.T, radii, *MAP, 3), targets, flat, mask


OPTIONS = [(), (False, False, True, 60), (True, True, True, 25)]


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("columns", [7, 9])
def test_gaussian(agree, some, columns, options):
    boxes = some_boxes(some(60), columns).requires_grad_()
    agree(given(sdk.npu_gaussian, *GRID, *options), given(gaussian, *options), boxes)


@pytest.mark.parametrize("size", [MAP, (400, 300)], ids=["at once", "in parts"])
def test_drawing(agree, some, size):
    count = some(40)
    mask, labels = torch.randint(4, (50,)).clamp(max=1).byte(), torch.randint(5, (count,)).int()
    cells = torch.stack([torch.randint(bound, (count,)) for bound in size]).int()
    objects = mask, labels, cells, torch.randint(9, (count,)).int()
    agree(sdk.npu_draw_gaussian_to_heatmap, draw, *objects, *size, 3)


@pytest.mark.parametrize("options", OPTIONS)
def test_a_heads_targets(agree, some, options):
    call = given(sdk.npu_assign_target_of_single_head, 3, *HEAD, *options)
    agree(call, given(assign, *options), some_boxes(some(60)), torch.randint(1, 4, (some(60),)))


def test_peaks_are_exactly_one_as_the_focal_loss_needs(backend):
    boxes, labels = backend.put([some_boxes(60), torch.ones(60).int()])
    heatmap, _, flat, mask = sdk.npu_assign_target_of_single_head(boxes, labels, 1, *HEAD)
    peaks = (heatmap.flatten() == 1).nonzero()[:, 0]
    assert peaks.tolist() == sorted(set(flat[mask.bool()].tolist())) != []


def test_the_borders_of_the_map_and_boxes_that_are_not_numbers(backend):
    boxes = torch.ones(7, 9)
    boxes[:6, 0] = torch.tensor([-4.5, -4.49, 3.49, 3.5, math.nan, math.inf])
    boxes[6, 3] = math.nan
    arguments = *backend.put([boxes, torch.ones(7).int()]), 1, *HEAD
    heatmap, targets, _, mask = sdk.npu_assign_target_of_single_head(*arguments, max_objs=7)
    assert mask.tolist() == [0, 1, 1, 0, 0, 0, 0]
    assert heatmap.isfinite().all()
    assert targets.isfinite().all()


@pytest.mark.parametrize("convert", [torch.tensor, np.array])
def test_sizes_in_arrays_and_strided_half_boxes(agree, convert):
    def call(boxes, labels):
        sizes = [convert(values) for values in HEAD]
        return sdk.npu_assign_target_of_single_head(boxes[:, :-1], labels, convert(3), *sizes)

    boxes, labels = some_boxes(30, 10).half(), torch.randint(1, 4, (30,))
    agree(call, lambda boxes, labels: assign(boxes[:, :-1], labels), boxes, labels)


def test_no_value_is_read_on_the_host():
    boxes, labels = torch.empty(5, 9, device="meta"), torch.empty(5, device="meta").int()
    assert all(x.is_meta for x in sdk.npu_assign_target_of_single_head(boxes, labels, 3, *HEAD))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("boxes", torch.ones(4, 6)),
        ("cur_class_id", torch.ones(3)),
        ("num_classes", -1),
        ("out_size_factor", 0),
        ("voxel_size", [0.1, 0]),
        ("pc_range", [0]),
        ("max_objs", -1),
    ],
)
def test_bad_arguments_are_named(name, value):
    good = {"boxes": torch.ones(4, 9), "cur_class_id": torch.ones(4), "num_classes": 1}
    good |= {"out_size_factor": 1, "gaussian_overlap": 0.1, "min_radius": 2}
    good |= {"voxel_size": VOXEL, "pc_range": LOW, "feature_map_size": MAP}
    with pytest.raises(ValueError, match=f"{name} must"):
        sdk.npu_assign_target_of_single_head(**good | {name: value})


def test_drawing_refuses_cells_that_are_not_transposed():
    cells, radii, mask, *_ = sdk.npu_gaussian(torch.ones(3, 9), *GRID)
    with pytest.raises(ValueError, match=r"center_int must be \[2, N\]"):
        sdk.npu_draw_gaussian_to_heatmap(mask, radii, cells, radii, *MAP, 1)
