"""CenterPoint's training targets, as DrivingSDK computes them, with no wait for the device."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from ..calls.checks import require_tensors
from ..calls.precision import at_least_float32

_ELEMENTS_AT_ONCE = 1 << 22  # bounds the memory for drawing
_LARGEST_RADIUS = 1 << 30  # fits int32


def _require_at_least(least: int, **counts: int) -> None:
    for name, count in counts.items():
        if count < least:
            raise ValueError(f"{name} must be at least {least}, got {count}")


def _in_cells(metres: Tensor, voxel_size: float, out_size_factor: int) -> Tensor:
    # CUDA would multiply by the reciprocal of a plain number, and so pick other cells.
    size, factor = (metres.new_full((), float(value)) for value in (voxel_size, out_size_factor))
    return metres / size / factor


def _radius(width: Tensor, length: Tensor, overlap: float) -> Tensor:
    """The least of CornerNet's three roots. Like CenterPoint, this divides by 2 and not by 2a."""
    span, area = width + length, width * length
    quadratics = [
        (1, span, area * ((1 - overlap) / (1 + overlap))),
        (4, 2 * span, area * (1 - overlap)),
        (4 * overlap, -2 * overlap * span, area * (overlap - 1)),
    ]
    return torch.stack([b + (b * b - 4 * a * c).sqrt() for a, b, c in quadratics]).amin(0) / 2


def npu_gaussian(
    boxes: Tensor,
    out_size_factor: int,
    gaussian_overlap: float,
    min_radius: int,
    voxel_size_x: float,
    voxel_size_y: float,
    pc_range_x: float,
    pc_range_y: float,
    feature_map_size_x: int,
    feature_map_size_y: int,
    norm_bbox: bool = True,
    with_velocity: bool = True,
    flip_angle: bool = False,
    max_objs: int = 500,
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    """Each box's cell and radius; then, padded to `max_objs`, its mask, flat cell and targets.

    `with_velocity` has no effect in DrivingSDK either: every column after the yaw is passed on.
    """
    require_tensors(boxes=boxes)
    if boxes.dim() != 2 or boxes.shape[1] < 7:
        raise ValueError(f"boxes must be [N, 7 or more], got {list(boxes.shape)}")
    size_x, size_y, max_objs = int(feature_map_size_x), int(feature_map_size_y), int(max_objs)
    _require_at_least(1, out_size_factor=out_size_factor)
    _require_at_least(0, feature_map_size_x=size_x, feature_map_size_y=size_y, max_objs=max_objs)
    if not (voxel_size_x > 0 and voxel_size_y > 0):
        raise ValueError(f"voxel_size must be positive, got {voxel_size_x} and {voxel_size_y}")
    boxes = at_least_float32(boxes.detach()[:max_objs])

    x = _in_cells(boxes[:, 0] - float(pc_range_x), voxel_size_x, out_size_factor)
    y = _in_cells(boxes[:, 1] - float(pc_range_y), voxel_size_y, out_size_factor)
    width = _in_cells(boxes[:, 3], voxel_size_x, out_size_factor)
    length = _in_cells(boxes[:, 4], voxel_size_y, out_size_factor)
    radius = _radius(width, length, float(gaussian_overlap)).nan_to_num(0)
    radius = radius.clamp(int(min_radius), _LARGEST_RADIUS).int()
    # Cells are truncated, so a centre less than one cell before the map is in its first cell.
    kept = (width > 0) & (length > 0) & (x > -1) & (x < size_x) & (y > -1) & (y < size_y)
    centres = torch.stack([x, y], 1)
    cells = centres.int()
    flat_cells = (cells[:, 1].long() * size_x + cells[:, 0]).masked_fill(~kept, 0)

    sizes, yaw = boxes[:, 3:6].log() if norm_bbox else boxes[:, 3:6], boxes[:, 6:7]
    heading = (yaw.cos(), yaw.sin()) if flip_angle else (yaw.sin(), yaw.cos())
    targets = torch.cat([centres - cells, boxes[:, 2:3], sizes, *heading, boxes[:, 7:]], 1)
    padding = (0, max_objs - len(boxes))
    return (
        cells,
        radius,
        functional.pad(kept.to(torch.uint8), padding),
        functional.pad(flat_cells, padding),
        functional.pad(targets.masked_fill(~kept[:, None], 0), (0, 0, *padding)),
    )


def _bells(centres: Tensor, radius: Tensor, size: int) -> Tensor:
    """[N, size]: each object's Gaussian along one axis, cut off at its radius."""
    distance = (torch.arange(size, device=centres.device) - centres[:, None]).float()
    reach = radius[:, None].float()
    sigma = (2 * reach + 1) / 6
    return torch.exp(-distance.square() / (2 * sigma.square())) * (distance.abs() <= reach)


def npu_draw_gaussian_to_heatmap(
    mask: Tensor,
    cur_class_id: Tensor,
    center_int: Tensor,
    radius: Tensor,
    feature_map_size_x: int,
    feature_map_size_y: int,
    num_classes: int,
) -> Tensor:
    """[classes, Y, X], for cells [2, N]. Classes count from 1, and any other is not drawn."""
    require_tensors(mask=mask, cur_class_id=cur_class_id, center_int=center_int, radius=radius)
    if radius.dim() != 1 or center_int.shape != (2, len(radius)):
        shapes = f"{list(center_int.shape)} and {list(radius.shape)}"
        raise ValueError(f"center_int must be [2, N] and radius [N], got {shapes}")
    count = len(radius)
    for name, values in (("mask", mask), ("cur_class_id", cur_class_id)):
        if values.dim() != 1 or len(values) < count:
            raise ValueError(f"{name} must be [{count} or more], got {list(values.shape)}")
    classes, size_y, size_x = int(num_classes), int(feature_map_size_y), int(feature_map_size_x)
    _require_at_least(0, num_classes=classes, feature_map_size_x=size_x, feature_map_size_y=size_y)

    labels = torch.arange(1, classes + 1, device=mask.device)
    drawn = (cur_class_id[:count, None] == labels) & (mask[:count, None] != 0)
    along_x, along_y = _bells(center_int[0], radius, size_x), _bells(center_int[1], radius, size_y)
    heatmap = along_x.new_zeros(classes, size_y, size_x)
    step = max(_ELEMENTS_AT_ONCE // max(heatmap.numel(), 1), 1)
    for start in range(0, count, step):
        some = slice(start, start + step)
        rows = drawn[some, :, None] * along_y[some, None]
        heatmap = heatmap.maximum((rows[..., None] * along_x[some, None, None]).amax(0))
    return heatmap


def npu_assign_target_of_single_head(
    boxes: Tensor,
    cur_class_id: Tensor,
    num_classes: int,
    out_size_factor: int,
    gaussian_overlap: float,
    min_radius: int,
    voxel_size: Sequence[float],
    pc_range: Sequence[float],
    feature_map_size: Sequence[int],
    norm_bbox: bool = True,
    with_velocity: bool = True,
    flip_angle: bool = False,
    max_objs: int = 500,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The heatmap, then the targets, flat cells and mask of `npu_gaussian`."""
    grid = {"voxel_size": voxel_size, "pc_range": pc_range, "feature_map_size": feature_map_size}
    for name, values in grid.items():
        if len(values) < 2:
            raise ValueError(f"{name} must start with x and y, got {values}")
    size_x, size_y = feature_map_size[:2]
    layout = voxel_size[0], voxel_size[1], pc_range[0], pc_range[1], size_x, size_y
    options = norm_bbox, with_velocity, flip_angle, max_objs
    cells, radius, mask, flat_cells, targets = npu_gaussian(
        boxes, out_size_factor, gaussian_overlap, min_radius, *(layout + options)
    )
    heatmap = npu_draw_gaussian_to_heatmap(
        mask, cur_class_id, cells.T, radius, size_x, size_y, num_classes
    )
    return heatmap, targets, flat_cells, mask


NAMES = {
    "npu_gaussian": npu_gaussian,
    "npu_draw_gaussian_to_heatmap": npu_draw_gaussian_to_heatmap,
    "npu_assign_target_of_single_head": npu_assign_target_of_single_head,
}
