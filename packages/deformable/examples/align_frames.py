"""Trains deformable attention to carry the last frame's bird's-eye map into the present one.

The car drives and turns between the frames. Each cell's query knows only its own place and that
motion, so it must learn where to look, as in BEVFormer's temporal attention.
"""

import argparse

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from driving_ops.deformable import multi_scale_deformable_attn

SAMPLES, CHANNELS, SIDE, HEADS, POINTS = 8, 8, 16, 2, 2
SHAPES, STARTS = [[SIDE, SIDE], [SIDE // 2, SIDE // 2]], [0, SIDE * SIDE]


def make_frames() -> tuple[Tensor, Tensor, Tensor]:
    """The last map, the car's motion as (distance, turn), and the present map."""
    last = F.interpolate(torch.randn(SAMPLES, CHANNELS, 5, 5), SIDE, mode="bicubic")
    distance, turn = 0.4 * torch.rand(SAMPLES), 0.6 * torch.rand(SAMPLES) - 0.3
    pose = [turn.cos(), -turn.sin(), distance, turn.sin(), turn.cos(), torch.zeros(SAMPLES)]
    grid = F.affine_grid(torch.stack(pose, 1).view(-1, 2, 3), list(last.shape), align_corners=False)
    return last, torch.stack([distance, turn], 1), F.grid_sample(last, grid, align_corners=False)


class Aligner(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        steps = (torch.arange(SIDE) + 0.5) / SIDE
        self.cells = nn.Buffer(torch.cartesian_prod(steps, steps).flip(1))  # (x, y)
        self.embed = nn.Sequential(nn.Linear(4, 64), nn.GELU())
        self.offsets = nn.Linear(64, HEADS * len(SHAPES) * POINTS * 2)
        self.weights = nn.Linear(64, HEADS * len(SHAPES) * POINTS)

    def forward(self, last: Tensor, motion: Tensor) -> Tensor:
        levels = [level.flatten(2) for level in (last, F.avg_pool2d(last, 2))]
        value = torch.cat(levels, 2).mT.unflatten(2, (HEADS, -1))
        known = torch.broadcast_tensors(4 * self.cells - 2, 4 * motion[:, None])
        queries = self.embed(torch.cat(known, 2))

        points = (*queries.shape[:2], HEADS, len(SHAPES), POINTS)
        offsets = self.offsets(queries).view(*points, 2) / SIDE
        locations = self.cells[:, None, None, None] + offsets
        weights = self.weights(queries).unflatten(2, (HEADS, -1)).softmax(3).view(points)
        found = multi_scale_deformable_attn(value, SHAPES, STARTS, locations, weights)
        return found.mT.reshape(last.shape)


def train(steps: int, device: str) -> list[float]:
    """Returns each step's error, as a share of that of leaving the last map where it is."""
    torch.manual_seed(0)
    model = Aligner().to(device)
    optimizer = torch.optim.Adam(model.parameters(), lr=2e-2)
    losses = []
    for step in range(1, steps + 1):
        last, motion, present = (tensor.to(device) for tensor in make_frames())
        loss = F.mse_loss(model(last, motion), present) / F.mse_loss(last, present)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
        if step % 50 == 0 or step in (1, steps):
            print(f"step {step:4}  error {losses[-1]:.1%} of that without alignment")
    return losses


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--steps", type=int, default=300)
    options = parser.parse_args()
    train(options.steps, options.device)
