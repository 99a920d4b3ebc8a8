"""Ray-cast stand-ins for real recordings: a street with lidar and six cameras, and a room."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

# The street's frame has x forward, y left and z up, with the lidar at its origin.
ROAD_LEVEL = -1.73
IMAGE_SIZE = (900, 1600)


class World(NamedTuple):
    solids: Tensor  # [S, 7]: bottom centre, size, yaw; the first is the ground
    colours: Tensor  # [S, 3]
    cars: Tensor  # [T, 7]


def street() -> World:
    generator = torch.Generator().manual_seed(0)

    def between(low: float, high: float) -> float:
        return low + (high - low) * torch.rand((), generator=generator).item()

    solids = [[0.0, 0.0, ROAD_LEVEL - 1, 400.0, 400.0, 1.0, 0.0]]
    colours = [[0.30, 0.31, 0.33]]

    def add(x: float, y: float, lift: float, size: list[float], colour: list[float]) -> None:
        solids.append([x, y, ROAD_LEVEL + lift, *size, 0.0])
        colours.append(colour)

    for side in (-1, 1):
        for start, end in ((-70.0, 21.0), (35.0, 70.0)):  # a side street crosses in between
            middle, length = (start + end) / 2, end - start
            add(middle, side * 10.0, 0, [length, 4.0, 0.15], [0.68, 0.67, 0.63])
            add(middle, side * 42.0, 0, [length, 60.0, 0.1], [0.33, 0.52, 0.27])
            for x in range(int(start) + 7, int(end) - 4, 16):
                size = [between(9, 13), between(8, 12), between(5, 12)]
                add(x, side * between(22, 30), 0, size, [between(0.6, 0.85), 0.55, 0.45])
                add(x + 5, side * 13.0, 0, [0.4, 0.4, 2.6], [0.35, 0.25, 0.15])
                add(x + 5, side * 13.0, 2.6, [2.6, 2.6, 2.4], [0.15, 0.42, 0.18])

    cars = []
    for ahead, left, yaw in (
        *((7.5, 3.4, 0.05), (9.0, -5.8, -0.1), (15.0, -1.6, 0.0), (19.0, 6.0, 3.1)),
        *((27.0, -7.5, 1.2), (33.0, 2.5, 2.8), (-8.0, -3.0, 0.0), (-14.0, 5.8, 3.2)),
    ):
        length, width = between(3.9, 4.6), between(1.7, 1.9)
        paint = [between(0.05, 0.95) for _ in range(3)]
        solids.append([ahead, left, ROAD_LEVEL + 0.2, length, width, 0.7, yaw])
        solids.append([ahead, left, ROAD_LEVEL + 0.9, length * 0.55, width * 0.9, 0.6, yaw])
        colours += [paint, paint]
        cars.append([ahead, left, ROAD_LEVEL + 0.05, length + 0.2, width + 0.2, 1.55, yaw])
    return World(torch.tensor(solids), torch.tensor(colours), torch.tensor(cars))


def cast(solids: Tensor, origin: Tensor, rays: Tensor) -> tuple[Tensor, Tensor]:
    """For rays [..., 3]: how many ray lengths away the first solid is (or inf), and which it is."""
    nearest = torch.full(rays.shape[:-1], math.inf)
    hit = torch.zeros(rays.shape[:-1], dtype=torch.long)
    for index, solid in enumerate(solids):
        to_world, half = yaw_rotation(solid[6].item()), solid[3:6] / 2
        start = (origin - solid[:3] - half * torch.tensor([0, 0, 1])) @ to_world
        step = rays @ to_world
        low, high = (-half - start) / step, (half - start) / step
        enters, leaves = torch.minimum(low, high).amax(-1), torch.maximum(low, high).amin(-1)
        closer = (enters > 0) & (enters <= leaves) & (enters < nearest)
        nearest, hit = torch.where(closer, enters, nearest), torch.where(closer, index, hit)
    return nearest, hit


def yaw_rotation(yaw: float) -> Tensor:
    cos, sin = math.cos(yaw), math.sin(yaw)
    return torch.tensor([[cos, -sin, 0.0], [sin, cos, 0.0], [0.0, 0.0, 1.0]])


def scan(
    solids: Tensor, elevations: Tensor, azimuths: Tensor, noise: float = 0.02
) -> tuple[Tensor, Tensor]:
    """Returns from the origin in firing order, for angles in degrees: points and solids hit."""
    around, up = torch.meshgrid(azimuths.deg2rad(), elevations.deg2rad(), indexing="ij")
    rays = torch.stack([up.cos() * around.cos(), up.cos() * around.sin(), up.sin()], -1).view(-1, 3)
    distance, hit = cast(solids, torch.zeros(3), rays)
    distance += noise * torch.randn(len(rays), generator=torch.Generator().manual_seed(0))
    returned = distance < 80
    return (rays * distance[:, None])[returned], hit[returned]


def cameras() -> tuple[Tensor, Tensor]:
    """Intrinsics [6, 3, 3] and camera-to-ego [6, 4, 4] of a surround rig."""
    height, width = IMAGE_SIZE
    intrinsics = torch.tensor([[1150.0, 0, width / 2], [0, 1150.0, height / 2], [0, 0, 1]])
    looking_forward = torch.tensor([[0.0, 0, 1], [-1, 0, 0], [0, -1, 0]])
    poses = torch.eye(4).repeat(6, 1, 1)
    for index, pose in enumerate(poses):
        turn = yaw_rotation(index * math.pi / 3)
        pose[:3, :3], pose[:3, 3] = turn @ looking_forward, turn @ torch.tensor([0.5, 0, -0.1])
    return intrinsics.repeat(6, 1, 1), poses


def room() -> Tensor:
    """[50000, 3] points of a furnished room, as a depth camera in its doorway sees them."""
    solids = torch.tensor(
        [
            [3.0, 0.0, -1.5, 12.0, 12.0, 0.2, 0.0],
            [5.2, 0.0, -1.3, 0.2, 12.0, 5.0, 0.2],
            [3.0, 2.4, -1.3, 8.0, 0.2, 5.0, 0.2],
            [3.4, -0.9, -1.3, 2.0, 1.6, 0.6, 0.2],
            [4.2, 1.7, -1.3, 0.6, 1.0, 1.9, 0.2],
            [2.3, 0.8, -0.6, 0.8, 1.1, 0.06, 0.5],
            [2.3, 0.8, -1.3, 0.15, 0.15, 0.7, 0.5],
        ]
    )
    return scan(solids, torch.linspace(-35, 8, 200), torch.linspace(-30, 30, 250), noise=0.005)[0]
