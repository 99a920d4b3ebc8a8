"""Trains a small PointPillars encoder to mark cars on a bird's-eye-view map of made-up scans."""

import argparse

import torch
from torch import Tensor, nn

from driving_ops.voxelize import grid_size, pillar_scatter, voxelize_batch

VOXEL_SIZE, RANGE = [0.5, 0.5, 4.0], [0.0, 0.0, -1.0, 24.0, 16.0, 3.0]
NX, NY, _ = grid_size(VOXEL_SIZE, RANGE)
CAR, HEDGE = torch.tensor([4.0, 2.0, 1.5]), torch.tensor([4.0, 2.0, 0.6])


def make_scene() -> tuple[Tensor, Tensor]:
    """Points `[N, 4]` on the ground, cars and hedges, and the `[NY, NX]` mask of the cars."""
    parts = [torch.rand(int(torch.randint(800, 1200, ())), 3) * torch.tensor([24.0, 16.0, 0.05])]
    mask = torch.zeros(NY, NX)
    for shape in (CAR, CAR, CAR, HEDGE, HEDGE):
        x, y = int(torch.randint(NX - 8, ())), int(torch.randint(NY - 4, ()))
        parts.append(torch.tensor([x / 2, y / 2, 0]) + torch.rand(150, 3) * shape)
        if shape is CAR:
            mask[y : y + 4, x : x + 8] = 1
    xyz = torch.cat(parts)
    points = torch.cat([xyz, torch.rand(len(xyz), 1)], 1)
    # A full pillar keeps its earliest points, so shuffling makes those a fair sample.
    return points[torch.randperm(len(points))], mask


class PointPillars(nn.Module):
    def __init__(self, channels: int = 16) -> None:
        super().__init__()
        self.point_net = nn.Sequential(nn.Linear(7, channels), nn.ReLU())
        self.head = nn.Sequential(
            nn.Conv2d(channels, channels, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(channels, 1, 3, padding=1),
        )

    def forward(self, clouds: list[Tensor]) -> Tensor:
        pillars, coors, counts = voxelize_batch(clouds, VOXEL_SIZE, RANGE, 12, 2000)
        # Each point is described by its height, intensity and place within its pillar.
        xyz = pillars[..., :3]
        from_mean = xyz - xyz.sum(1, keepdim=True) / counts[:, None, None]
        from_centre = xyz[..., :2] - (coors[:, None, 1:3] + 0.5) * VOXEL_SIZE[0]
        features = self.point_net(torch.cat([pillars[..., 2:], from_mean, from_centre], -1))
        is_point = torch.arange(pillars.shape[1], device=counts.device) < counts[:, None]
        pooled = (features * is_point[..., None]).amax(1)
        logits: Tensor = self.head(pillar_scatter(pooled, coors, len(clouds), (NY, NX)))
        return logits[:, 0]


def train(steps: int, device: str) -> list[float]:
    torch.manual_seed(0)
    model = PointPillars().to(device)
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-2)
    losses = []
    for step in range(1, steps + 1):
        clouds, masks = zip(*(make_scene() for _ in range(4)), strict=True)
        logits, target = (
            model([cloud.to(device) for cloud in clouds]),
            torch.stack(masks).to(device),
        )
        loss = nn.functional.binary_cross_entropy_with_logits(logits, target)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
        if step == 1 or step % 20 == 0 or step == steps:
            found, cars = logits > 0, target > 0
            overlap = (found & cars).sum() / (found | cars).sum()
            print(f"step {step:4}  loss {losses[-1]:.4f}  IoU {overlap:.2f}", flush=True)
    return losses


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--steps", type=int, default=200)
    arguments = parser.parse_args()
    train(arguments.steps, arguments.device)
