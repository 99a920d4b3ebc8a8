"""Trains a lift-splat model to mark, from above, the obstacles that four cameras see.

Nothing tells it how far away anything is: it learns depth from the map's loss alone.
"""

import argparse
import math

import torch
from torch import Tensor, nn

from driving_ops.bev_pool import SplatPlan, frustum_points, plan_splat, splat

BATCH, CAMERAS, OBSTACLES, CHANNELS = 4, 4, 5, 8
IMAGE, FEATURES = (24, 48), (6, 12)
DEPTHS = torch.arange(2.0, 14.0, 0.5)
CELL, EXTENT, RADIUS = 0.75, 12.0, 1.2


def camera_rig() -> tuple[Tensor, Tensor]:
    """Cameras 1.5 m up that each see a quarter turn."""
    centre_y, centre_x = ((size - 1) / 2 for size in IMAGE)
    intrinsics = torch.tensor([[centre_x, 0, centre_x], [0, centre_x, centre_y], [0, 0, 1]])
    yaws = [2 * math.pi * camera / CAMERAS for camera in range(CAMERAS)]
    poses = [
        [[sin, 0, cos, 0], [-cos, 0, sin, 0], [0, -1, 0, 1.5], [0, 0, 0, 1]]
        for sin, cos in ((math.sin(yaw), math.cos(yaw)) for yaw in yaws)
    ]
    return intrinsics.expand(BATCH, CAMERAS, 3, 3), torch.tensor(poses).expand(BATCH, -1, -1, -1)


def random_scenes(origins: Tensor, rays: Tensor) -> tuple[Tensor, Tensor]:
    """Images `[B, N, 1, H, W]` of balls, and the `[B, Y, X]` cells that they stand on."""
    places = torch.polar(
        4 + 7 * torch.rand(BATCH, OBSTACLES), math.tau * torch.rand(BATCH, OBSTACLES)
    )
    centres = torch.stack([places.real, places.imag, torch.full_like(places.real, RADIUS)], -1)
    offsets = centres[:, None] - origins[:, :, None]
    along = torch.einsum("bnhwi,bnoi->bnhwo", rays, offsets)
    missed_by = offsets.square().sum(-1)[:, :, None, None] - along.square()
    images = ((1 - missed_by / RADIUS**2).clamp(min=0) * (along > 0)).amax(-1).sqrt()

    axis = torch.arange(-EXTENT + CELL / 2, EXTENT, CELL)
    cells = axis + 1j * axis[:, None]
    occupied = ((cells - places[:, :, None, None]).abs() < RADIUS).any(1)
    return images[:, :, None], occupied.float()


class Segmenter(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lift = nn.Sequential(
            nn.Conv2d(1, 16, 4, 2, 1),
            nn.ReLU(),
            nn.Conv2d(16, 32, 4, 2, 1),
            nn.ReLU(),
            nn.Conv2d(32, 32, 3, 1, 1),
            nn.BatchNorm2d(32),
            nn.ReLU(),
            nn.Conv2d(32, len(DEPTHS) + CHANNELS, 1),
        )
        self.head = nn.Sequential(
            nn.Conv2d(CHANNELS, 16, 3, 1, 1),
            nn.BatchNorm2d(16),
            nn.ReLU(),
            nn.Conv2d(16, 1, 3, 1, 1),
        )

    def forward(self, images: Tensor, plan: SplatPlan) -> Tensor:
        lifted = self.lift(images.flatten(0, 1)).unflatten(0, images.shape[:2])
        depth, feat = lifted.split([len(DEPTHS), CHANNELS], 2)
        bev = splat(depth.softmax(2), feat.movedim(2, -1), plan)
        logits: Tensor = self.head(bev.squeeze(2))
        return logits.squeeze(1)


def train(steps: int, device: str) -> list[float]:
    torch.manual_seed(0)
    intrinsics, camera_to_ego = camera_rig()
    # The cameras never move, so one plan serves every step.
    points = frustum_points(intrinsics, camera_to_ego, DEPTHS, IMAGE, FEATURES)
    plan = plan_splat(points, [CELL, CELL, 8], [-EXTENT, -EXTENT, -3, EXTENT, EXTENT, 5]).to(device)

    origins = camera_to_ego[..., :3, 3]
    ahead = frustum_points(intrinsics, camera_to_ego, torch.ones(1), IMAGE, IMAGE)[:, :, 0]
    rays = nn.functional.normalize(ahead - origins[:, :, None, None], dim=-1)

    model = Segmenter().to(device)
    optimizer = torch.optim.Adam(model.parameters(), 1e-2)
    losses = []
    for step in range(1, steps + 1):
        images, occupied = (tensor.to(device) for tensor in random_scenes(origins, rays))
        logits = model(images, plan)
        loss = nn.functional.binary_cross_entropy_with_logits(logits, occupied)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
        if step % 50 == 0 or step == steps:
            found, wanted = logits > 0, occupied > 0
            iou = (found & wanted).sum() / (found | wanted).sum()
            print(f"step {step:4}  loss {losses[-1]:.3f}  IoU {iou:.2f}", flush=True)
    return losses


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--steps", type=int, default=500)
    options = parser.parse_args()
    train(options.steps, options.device)
