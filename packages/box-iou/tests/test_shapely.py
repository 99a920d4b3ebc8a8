"""IoU beside an independent geometry library, on the pairs that polygon clipping finds hard."""

import math

import pytest
import torch

from driving_ops.box_iou import bev_iou
from driving_ops.box_iou.iou import reference

pytest.importorskip("hypothesis")
pytest.importorskip("shapely")

import shapely
from hypothesis import given
from hypothesis import strategies as st

PAIRS = 128


def pick(*choices):
    return torch.tensor(choices, dtype=torch.float64)[torch.randint(len(choices), (PAIRS,))]


def hard_pairs(unit, distance):
    """Equal, parallel, touching or nested boxes, exactly or nearly; sides up to 100 to 1."""

    def noise():
        return torch.randn(PAIRS, dtype=torch.float64) * pick(0, 0, 0, 1e-7, 1e-5, 1e-3, 0.3)

    x, y = (distance * torch.randn(PAIRS, dtype=torch.float64) for _ in range(2))
    length, width = unit * pick(1, 3.3, 100), unit * pick(1, 1.7, 100)
    yaw = pick(0, 0, math.pi / 2, 0.83, -2.5, math.pi / 4) + noise()
    other_length, other_width = (
        (side * (pick(1, 1, 1, 0.5, 2, 0.01, 100) + noise())).clamp(unit, 100 * unit)
        for side in (length, width)
    )
    along, across = (
        (side + pick(-1, 1) * other) / 2 * (pick(0, 0, 0.3, 1, -1) + noise())
        for side, other in ((length, other_length), (width, other_width))
    )
    other_x, other_y = (
        x + along * yaw.cos() - across * yaw.sin(),
        y + along * yaw.sin() + across * yaw.cos(),
    )
    quarters = pick(0, 0, 1, 2, -1)
    sizes = torch.stack([other_length, other_width])
    sizes = torch.where(quarters % 2 == 1, sizes.flip(0), sizes)
    b = torch.stack([other_x, other_y, *sizes, yaw + quarters * math.pi / 2 + noise()], 1)
    return torch.stack([x, y, length, width, yaw], 1).float(), b.float()


def shapely_ratios(a, b, unit):
    """IoU and IoF of each pair."""

    def polygons(boxes):
        signs = torch.tensor([[1, 1], [-1, 1], [-1, -1], [1, -1]])
        along, across = (boxes[:, None, 2:4].double() * signs / 2).unbind(-1)
        cos, sin = boxes[:, 4:].double().cos(), boxes[:, 4:].double().sin()
        corners = torch.stack([along * cos - across * sin, along * sin + across * cos], -1)
        return shapely.polygons(
            (corners + (boxes[:, :2].double() - a[:, :2])[:, None]).numpy() / unit
        )

    first, second = polygons(a), polygons(b)
    # Snapping to a fine grid is what makes the library's own result robust.
    shared = shapely.area(shapely.intersection(first, second, grid_size=1e-10))
    union = shapely.area(first) + shapely.area(second) - shared
    return {"iou": torch.tensor(shared / union), "iof": torch.tensor(shared / shapely.area(first))}


@given(st.integers(0, 2**31), st.sampled_from([1e-4, 0.05, 1, 300]), st.sampled_from([0, 50, 1e5]))
def test_hard_pairs(backend, seed, unit, distance):
    torch.manual_seed(seed)
    a, b = hard_pairs(unit, unit * distance)
    for mode, expected in shapely_ratios(a, b, unit).items():
        found = bev_iou(*backend.put(a, b), mode=mode, aligned=True).cpu()
        assert ((found >= 0) & (found <= 1)).all()
        assert (found - expected).abs().max() < 1e-4
        assert (reference.bev_iou(a, b, mode=mode, aligned=True) - expected).abs().max() < 1e-8
