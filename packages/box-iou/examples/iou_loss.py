"""Trains a detection head with an IoU loss, on noisy observations of cars in synthetic scenes.

Each car is observed several times. The head predicts a box from each observation, and as its score
that box's IoU with the car. Suppression then leaves one box a car.
"""

import argparse

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from driving_ops.box_iou import bev_iou, bev_nms, iou_3d

CAR_SIZE = torch.tensor([4.0, 1.8, 1.5])
ERROR_SPREAD = torch.tensor([0.5, 0.5, 0.2, 0.4, 0.2, 0.15, 0.25])
VIEWS = 8


def make_scene(cars: int = 16) -> tuple[Tensor, Tensor, Tensor]:
    """The cars, `VIEWS` rough boxes for each, and features that hint at those boxes' errors."""
    bottoms = F.pad(torch.stack([9.0 * torch.arange(cars), 2 * torch.randn(cars)], 1), (0, 1))
    boxes = torch.cat([bottoms, CAR_SIZE.expand(cars, 3), 6.28 * torch.rand(cars, 1)], 1)
    errors = torch.randn(VIEWS, cars, 7).clamp(-2.5, 2.5)
    return boxes, boxes + errors * ERROR_SPREAD, errors + 0.1 * torch.randn_like(errors)


class Head(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(7, 64), nn.ReLU(), nn.Linear(64, 7 + 1))

    def forward(self, rough: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        corrections, scores = self.layers(features).split([7, 1], -1)
        return rough + corrections * ERROR_SPREAD.to(rough.device), scores[..., 0]


def train(steps: int, device: str) -> list[float]:
    """Returns each step's mean 3D IoU."""
    torch.manual_seed(0)
    head = Head().to(device)
    optimizer = torch.optim.Adam(head.parameters(), lr=5e-3)
    history = []
    for step in range(1, steps + 1):
        cars, rough, features = (tensor.to(device) for tensor in make_scene())
        boxes, scores = head(rough, features)
        iou = iou_3d(boxes, cars.expand_as(boxes), aligned=True)
        optimizer.zero_grad()
        (1 - iou.mean() + F.mse_loss(scores, iou.detach())).backward()
        optimizer.step()
        history.append(iou.mean().item())
        if step % 50 == 0 or step in (1, steps):
            boxes = boxes.flatten(0, 1)
            detections = boxes[bev_nms(boxes, scores.flatten(), iou_threshold=0.1)]
            found = (bev_iou(cars, detections).amax(1) > 0.7).sum().item()
            print(
                f"step {step:4}  IoU {history[-1]:.2f}  {len(detections)} detections, "
                f"{found} of {len(cars)} cars found"
            )
    return history


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--steps", type=int, default=300)
    options = parser.parse_args()
    train(options.steps, options.device)
