"""Trains a small sparse U-Net to tell solid boxes from walls in synthetic voxel scenes.

Every voxel has the same feature, so the network must learn the shape around it. It goes down by a
strided convolution and comes back by its inverse, as Part-A2's and MinkUNet's do.
"""

import argparse

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import driving_ops.sparse_conv as spconv

GRID = [6, 32, 32]  # z, y, x
SAMPLES = 2


def make_scenes() -> tuple[Tensor, Tensor]:
    """The occupied voxels as (sample, z, y, x), and for each whether it is part of a box."""
    kinds = torch.zeros(SAMPLES, *GRID, dtype=torch.int64)  # 0 is air, 1 a wall, 2 a box
    for scene in kinds:
        for y, x in torch.randint(28, (2, 2)).tolist():
            scene[:, y] = scene[:, :, x] = 1
        for y, x in torch.randint(28, (8, 2)).tolist():
            scene[:4, y : y + 4, x : x + 4] = 2
    kinds[torch.rand(kinds.shape) < 0.5] = 0  # a scanner misses many voxels
    return kinds.nonzero().int(), (kinds[kinds > 0] == 2).float()


def block(layer: nn.Module, channels: int) -> spconv.SparseSequential:
    return spconv.SparseSequential(layer, nn.BatchNorm1d(channels), nn.ReLU())


class UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = block(spconv.SubMConv3d(1, 8, 3, indice_key="fine"), 8)
        self.down_and_up = spconv.SparseSequential(
            block(spconv.SparseConv3d(8, 16, 3, stride=2, padding=1, indice_key="down"), 16),
            block(spconv.SubMConv3d(16, 16, 3), 16),
            block(spconv.SparseInverseConv3d(16, 8, 3, indice_key="down"), 8),
        )
        # The sites are the stem's again, so its map serves here too.
        self.head = spconv.SubMConv3d(8, 1, 3, indice_key="fine")

    def forward(self, sites: Tensor) -> Tensor:
        features = torch.ones(len(sites), 1, device=sites.device)
        skip = self.stem(spconv.SparseConvTensor(features, sites, GRID, SAMPLES))
        logits: Tensor = self.head(self.down_and_up(skip) + skip).features
        return logits[:, 0]


def train(steps: int, device: str) -> list[float]:
    """Returns each step's loss, which is about 0.69 for a network that knows nothing."""
    torch.manual_seed(0)
    model = UNet().to(device)
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-2)
    losses = []
    for step in range(1, steps + 1):
        sites, labels = (tensor.to(device) for tensor in make_scenes())
        logits = model(sites)
        loss = F.binary_cross_entropy_with_logits(logits, labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
        if step % 50 == 0 or step in (1, steps):
            right = ((logits > 0) == labels).float().mean().item()
            print(f"step {step:4}  loss {losses[-1]:.3f}  voxels right {right:.0%}")
    return losses


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--steps", type=int, default=300)
    options = parser.parse_args()
    train(options.steps, options.device)
