"""Trains a Part-A2 box head to correct rough proposals of cars in synthetic scenes.

As in Part-A2, a point network predicts where in its object each point lies. Those predictions are
average-pooled and the point features max-pooled into a grid in each proposal, and a head reads the
grids and predicts the proposal's error. The point network learns through both poolings.
"""

import argparse

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from driving_ops.roiaware_pool3d import RoIAwarePool3d, points_in_boxes_part

CAR_SIZE = torch.tensor([4.0, 1.8, 1.5])
ERROR_SPREAD = torch.tensor([0.4, 0.25, 0.15, 0.15])  # along, across, up (metres), yaw (radians)
GRID = 6


def turned(offsets: Tensor, yaw: Tensor) -> Tensor:
    x, y, z = offsets.unbind(-1)
    return torch.stack([x * yaw.cos() - y * yaw.sin(), x * yaw.sin() + y * yaw.cos(), z], -1)


def make_scene(cars: int = 8, proposals_per_car: int = 8) -> tuple[Tensor, ...]:
    """Points with a noisy signal each, their part labels, proposals, and the proposals' errors."""
    bottoms = F.pad(torch.stack([8.0 * torch.arange(cars), 2 * torch.randn(cars)], 1), (0, 1))
    yaws = 6.28 * torch.rand(cars, 1)
    boxes = torch.cat([bottoms, CAR_SIZE.expand(cars, 3), yaws], 1)

    parts = torch.rand(cars, 200, 3)
    offsets = (parts - torch.tensor([0.5, 0.5, 0])) * CAR_SIZE
    on_cars = (bottoms[:, None] + turned(offsets, yaws)).flatten(0, 1)
    clutter = (torch.rand(4000, 3) - torch.tensor([0.05, 0.5, 0])) * torch.tensor([8 * cars, 14, 2])
    clutter = clutter[points_in_boxes_part(clutter[None], boxes[None])[0] < 0]
    points = torch.cat([on_cars, clutter])
    # The position in the car and a foreground flag; all zero for clutter.
    labels = F.pad(F.pad(parts.flatten(0, 1), (0, 1), value=1), (0, 0, 0, len(clutter)))
    signal = labels + 0.2 * torch.randn_like(labels)

    rois = boxes.repeat(proposals_per_car, 1)
    errors = torch.randn(len(rois), 4)
    shifts = errors * ERROR_SPREAD
    rois[:, 6] += shifts[:, 3]
    rois[:, :3] += turned(shifts[:, :3], rois[:, 6])
    return points, signal, labels, rois, errors


class BoxHead(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.point_net = nn.Sequential(nn.Linear(4, 32), nn.ReLU(), nn.Linear(32, 12), nn.ReLU())
        self.part_net = nn.Linear(12, 4)
        self.pool_parts = RoIAwarePool3d(GRID, mode="avg")
        self.pool_features = RoIAwarePool3d(GRID, mode="max")
        self.head = nn.Sequential(
            *(nn.Linear(4 + 12, 8), nn.ReLU(), nn.Flatten()),
            *(nn.Linear(8 * GRID**3, 64), nn.LayerNorm(64), nn.ReLU(), nn.Linear(64, 4)),
        )

    def forward(self, points: Tensor, signal: Tensor, rois: Tensor) -> tuple[Tensor, Tensor]:
        features = self.point_net(signal)
        parts = self.part_net(features)
        grids = [self.pool_parts(rois, points, parts), self.pool_features(rois, points, features)]
        return parts, self.head(torch.cat(grids, -1))


def train(steps: int, device: str) -> list[float]:
    """Returns each step's box loss, which is about 1 for a head that knows nothing."""
    torch.manual_seed(0)
    model = BoxHead().to(device)
    optimizer = torch.optim.Adam(model.parameters(), lr=2e-3)
    losses = []
    for step in range(1, steps + 1):
        points, signal, labels, rois, errors = (tensor.to(device) for tensor in make_scene())
        parts, predicted = model(points, signal, rois)
        box_loss = F.mse_loss(predicted, errors)
        optimizer.zero_grad()
        (box_loss + F.mse_loss(parts, labels)).backward()
        optimizer.step()
        losses.append(box_loss.item())
        if step % 50 == 0 or step in (1, steps):
            before, after = (
                (left * ERROR_SPREAD.to(device))[:, :3].norm(dim=1).mean().item()
                for left in (errors, errors - predicted)
            )
            print(f"step {step:4}  loss {losses[-1]:.3f}  centre {before:.2f} m -> {after:.2f} m")
    return losses


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--steps", type=int, default=400)
    options = parser.parse_args()
    train(options.steps, options.device)
