"""Aligned IoU in torch calls that export as standard ONNX operators, as csrc/overlap.h has it.

To keep the graph small, like values are stacked: the last two axes are the two boxes and the pairs.
"""

import torch
from torch import Tensor

from .._runtime.dtypes import sum_dtype
from ..boxes import LONGEST_SIDE, SHORTEST_SIDE
from .measure import Measure


def aligned_iou(boxes_a: Tensor, boxes_b: Tensor, measure: Measure) -> Tensor:
    dtype, columns = sum_dtype(boxes_a.dtype, boxes_b.dtype), int(boxes_a.shape[-1])
    both = torch.stack([boxes_a.to(dtype), boxes_b.to(dtype)]).reshape(2, -1, columns)
    both, axes, first_side = both.permute(2, 0, 1), 2 + measure.uses_height, columns // 2
    centres, sides, yaw = both[:axes], both[first_side : first_side + axes], both[-1]
    is_valid = (centres.abs() < torch.inf) & (yaw.abs() < torch.inf)
    is_valid = (is_valid & (sides >= SHORTEST_SIDE) & (sides <= LONGEST_SIDE)).all(0).all(0)

    offsets = centres - centres.flip(1)
    shared = _shared_area(offsets[0], offsets[1], sides[:2] / 2, yaw)
    volumes = sides[0] * sides[1]
    if measure.uses_height:
        heights = sides[2]
        lifts = offsets[2] + (heights.flip(0) - heights) * measure.origin_level
        shared = shared * torch.min(heights + lifts, heights).amin(0).relu()
        volumes = volumes * heights
    divisor = measure.of_a * volumes[0] + measure.of_b * (volumes[1] - shared) + measure.constant
    result = torch.where(is_valid & (shared > 0), shared / divisor, 0.0)
    return result.reshape(boxes_a.shape[:-1])


def _clamp(value: Tensor, low: Tensor, high: Tensor) -> Tensor:
    return torch.min(torch.max(value, low), high)


def _shared_area(dx: Tensor, dy: Tensor, halves: Tensor, yaw: Tensor) -> Tensor:
    # Each box in the other's frame, with x and y on a new first axis.
    own_cos, own_sin = yaw.cos(), yaw.sin()
    other_cos, other_sin, limits = own_cos.flip(0), own_sin.flip(0), halves.flip(1)
    centre = torch.stack([dx * other_cos + dy * other_sin, dy * other_cos - dx * other_sin])
    sin, cos = own_sin * other_cos - own_cos * other_sin, own_cos * other_cos + own_sin * other_sin
    is_parallel = sin == 0
    cos = torch.where(is_parallel, cos.sign(), cos)
    along, across = torch.stack([cos, sin]) * halves[0], torch.stack([-sin, cos]) * halves[1]

    reach = along.abs() + across.abs()
    lengths = torch.min((limits + reach - centre.abs()).relu(), torch.min(limits, reach) * 2)
    bound = (lengths[0] * lengths[1]).amin(0)
    area = _outline_area(centre[:, 0], along[:, 0], across[:, 0], limits[:, 0])
    return torch.where(is_parallel[0], bound, torch.min(area.relu(), bound))


def _outline_area(centre: Tensor, along: Tensor, across: Tensor, limit: Tensor) -> Tensor:
    """The integral of x dy along a's outline, clamped into b. Each argument is `[2, pairs]`."""
    origin = _clamp(centre, -limit, limit)
    walls = torch.stack([-limit, limit]) - origin
    outward = torch.stack([along, across, -along, -across])
    middles, steps = centre - origin + outward, outward.roll(-1, 0)
    reaching = (walls[:, None] - middles) / torch.where(steps.abs() < 1e-30, 1e-30, steps)
    at_x, at_y = reaching.unbind(2)
    ends = torch.stack([at_y.amin(0), at_y.amax(0)]).clamp(-1, 1)
    jump = _clamp(at_x, ends[0], ends[1]).mean(0)
    resting = _clamp(middles[:, 0] + ends * steps[:, 0], walls[0, 0], walls[1, 0])
    return (steps[:, 1] * (ends - jump).abs() * resting).sum((0, 1))
