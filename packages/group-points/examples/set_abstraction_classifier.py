"""Trains a small PointNet++ to tell spheres, cubes, cylinders and tori apart."""

import argparse

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

from driving_ops.group_points import GroupAll, QueryAndGroup, furthest_point_sample, gather_points

CLASSES = 4


def random_shapes(batch: int, points: int = 256) -> tuple[Tensor, Tensor]:
    """Noisy, randomly turned surfaces `[batch, points, 3]` and their labels."""
    sphere = normalize(torch.randn(batch, points, 3), dim=2)
    cube = sphere / sphere.abs().amax(2, keepdim=True)
    ring, up = normalize(sphere * torch.tensor([1, 1, 0]), dim=2), torch.tensor([0, 0, 1])
    cylinder = 0.6 * ring + sphere * up
    angle = 2 * torch.pi * torch.rand(batch, points, 1)
    torus = ring + 0.35 * (angle.cos() * ring + angle.sin() * up)
    labels = torch.randint(CLASSES, (batch,))
    xyz = torch.stack([sphere, cube, cylinder, torus])[labels, torch.arange(batch)]
    xyz = xyz / xyz.norm(dim=2).mean(1).view(-1, 1, 1)
    turn, _ = torch.linalg.qr(torch.randn(batch, 3, 3))
    return xyz @ turn + 0.01 * torch.randn_like(xyz), labels


def shared_mlp(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(inputs, outputs, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()),
        *(nn.Conv2d(outputs, outputs, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()),
    )


class SetAbstraction(nn.Module):
    """Samples centres, groups their neighbours, and pools each group to one feature vector."""

    def __init__(self, centres: int, radius: float, inputs: int, outputs: int) -> None:
        super().__init__()
        self.centres = centres
        self.group = QueryAndGroup(radius, sample_num=16, normalize_xyz=True)
        self.mlp = shared_mlp(3 + inputs, outputs)

    def forward(self, xyz: Tensor, features: Tensor | None) -> tuple[Tensor, Tensor]:
        picks = furthest_point_sample(xyz, self.centres)
        center_xyz = gather_points(xyz.transpose(1, 2), picks).transpose(1, 2)
        return center_xyz, self.mlp(self.group(xyz, center_xyz, features)).amax(3)


class Classifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.fine = SetAbstraction(centres=64, radius=0.45, inputs=0, outputs=16)
        self.coarse = SetAbstraction(centres=16, radius=0.9, inputs=16, outputs=32)
        self.group_all = GroupAll()
        self.mlp = shared_mlp(3 + 32, 64)
        self.head = nn.Linear(64, CLASSES)

    def forward(self, xyz: Tensor) -> Tensor:
        xyz, features = self.coarse(*self.fine(xyz, None))
        scores: Tensor = self.head(self.mlp(self.group_all(xyz, None, features)).amax((2, 3)))
        return scores


def train(steps: int, device: str) -> list[float]:
    torch.manual_seed(0)
    model = Classifier().to(device)
    optimiser = torch.optim.Adam(model.parameters(), lr=3e-3)
    losses = []
    for step in range(1, steps + 1):
        xyz, labels = (tensor.to(device) for tensor in random_shapes(32))
        scores = model(xyz)
        loss = cross_entropy(scores, labels)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
        if step == 1 or step % 20 == 0:
            accuracy = (scores.argmax(1) == labels).float().mean().item()
            print(f"step {step:4}  loss {losses[-1]:.3f}  accuracy on new shapes {accuracy:.0%}")
    return losses


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--steps", type=int, default=200)
    options = parser.parse_args()
    train(options.steps, options.device)
