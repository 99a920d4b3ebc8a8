"""Draws one panel for each stage, from above."""

from pathlib import Path

import torch
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from torch import Tensor

from driving_ops_testing.simulation import yaw_rotation

from .model import PILLAR, RADIUS, REACH, ROI_GRID
from .scene import Scene

_EXTENT = (-REACH, REACH, -REACH, REACH)
_SQUARE = torch.tensor([[0.0, 0], [1, 0], [1, 1], [0, 1]])


def save(
    path: Path,
    scene: Scene,
    pillars: tuple[Tensor, Tensor],
    camera_map: Tensor,
    box_cells: Tensor,
    neighbourhoods: tuple[Tensor, Tensor],
) -> None:
    with style.context(["dark_background", {"font.size": 9, "axes.edgecolor": "0.4"}]):
        figure = Figure(figsize=(11, 11), layout="constrained")
        panels = figure.subplots(2, 2, subplot_kw={"aspect": "equal"}).flatten()
        _draw_pillars(panels[0], *pillars)
        _draw_camera_map(panels[1], camera_map, scene.views.source)
        _draw_boxes(panels[2], scene, box_cells)
        _draw_neighbourhoods(panels[3], scene.points, *neighbourhoods)
        figure.suptitle(f"driving-ops on {scene.source.split(', as ')[0]} (metres)", fontsize=12)
        figure.savefig(path, dpi=100)


def _frame(axes: Axes, xy: Tensor, margin: float) -> None:
    """Shows the square around these points."""
    low, high = xy.amin(0), xy.amax(0)
    (x, y), half = ((low + high) / 2).tolist(), (high - low).max().item() / 2 + margin
    axes.set(xlim=(x - half, x + half), ylim=(y - half, y + half))


def _draw_pillars(axes: Axes, cells: Tensor, heights: Tensor) -> None:
    image = torch.full([round(2 * REACH / PILLAR)] * 2, torch.nan)
    image[cells[:, 1], cells[:, 0]] = heights
    axes.imshow(image, "turbo", origin="lower", extent=_EXTENT, vmin=-2.3, vmax=1.2)
    _frame(axes, cells[:, :2] * PILLAR - REACH, margin=0)
    axes.set_title(f"hard_voxelize: {len(cells):,} pillars, coloured by height")


def _draw_camera_map(axes: Axes, pooled: Tensor, source: str) -> None:
    colours = pooled[..., :3] / (pooled[..., 3:] + 0.05)
    axes.imshow(colours.clamp(0, 1), origin="lower", extent=_EXTENT)
    axes.set_title(f"bev_pool_v2: six cameras ({source})")


def _draw_boxes(axes: Axes, scene: Scene, pooled: Tensor) -> None:
    axes.scatter(scene.points[:, 0], scene.points[:, 1], s=0.5, c="0.4", linewidths=0)
    nearest = scene.boxes[:, :2].norm(dim=1).argsort()[:4]
    for box, cells in zip(scene.boxes[nearest], pooled[nearest], strict=True):
        heights = cells[..., 0].masked_fill(cells[..., 1] == 0, -torch.inf).amax(2)
        occupied = heights.isfinite()
        squares = (occupied.nonzero()[:, None] + _SQUARE) / torch.tensor(ROI_GRID[:2])
        fills = PolyCollection(_on_box(box, squares).tolist(), cmap="turbo", clim=(-2.3, 0.3))
        fills.set_array(heights[occupied])
        axes.add_collection(fills)
        axes.fill(*_on_box(box, _SQUARE).T, fill=False, edgecolor="white")
    _frame(axes, scene.boxes[nearest, :2], margin=4)
    axes.set_title("roiaware_pool3d: the nearest boxes' occupied cells, by height")


def _on_box(box: Tensor, fractions: Tensor) -> Tensor:
    """Where these fractions [..., 2] of a box's length and width lie."""
    return ((fractions - 0.5) * box[3:5]) @ yaw_rotation(box[6].item())[:2, :2].T + box[:2]


def _draw_neighbourhoods(axes: Axes, points: Tensor, centres: Tensor, grouped: Tensor) -> None:
    axes.scatter(points[:, 0], points[:, 1], s=0.5, c="0.3", linewidths=0)
    colours = torch.arange(len(centres))[:, None].expand(grouped.shape[1:]) % 10
    axes.scatter(grouped[0], grouped[1], s=4, c=colours, cmap="tab10", linewidths=0)
    axes.scatter(centres[:, 0], centres[:, 1], s=14, c="white", marker="+", linewidths=0.8)
    _frame(axes, centres[:, :2], margin=RADIUS)
    axes.set_title(f"group_points: {RADIUS} m balls around {len(centres)} furthest points")
