"""Inputs of the kind and size that models see, from real samples or from the simulation."""

import json
import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from . import simulation


@dataclass(frozen=True)
class Scans:
    """Shared between tests: do not write to these tensors."""

    name: str
    front: Tensor  # [about 17,000, 4] lidar returns ahead of the car, as in KITTI
    boxes: Tensor  # [T, 7] the cars in `front`, z at the bottom
    surround: Tensor  # [about 34,000, 5] one whole turn, as in nuScenes
    room: Tensor  # [50,000, 3] an indoor depth image, as in SUN RGB-D
    intrinsics: Tensor  # [6, 3, 3] for 900 x 1600 images
    camera_to_ego: Tensor  # [6, 4, 4]
    camera_to_lidar: Tensor  # [6, 4, 4] into the frame of `surround`

    def sweeps(self, count: int = 10) -> Tensor:
        """`surround` seen from `count` places along a gentle curve; column 4 is the time lag."""
        turn = self.surround[self.surround[:, :2].norm(dim=1) > 1.2]  # drops the car's own roof
        sweeps = turn.repeat(count, 1, 1)
        for age, sweep in enumerate(sweeps):
            sweep[:, :3] = turn[:, :3] @ simulation.yaw_rotation(0.003 * age)
            sweep[:, 0] -= 0.45 * age
            sweep[:, 4] = age / 20
        return sweeps.flatten(0, 1)

    def proposals(self, count: int = 128) -> Tensor:
        """[count, 7] boxes scattered about the cars, like a detector's first stage."""
        spread = torch.tensor([0.35, 0.35, 0.08, 0.15, 0.08, 0.08, 0.12])
        return torch.normal(self.boxes[torch.randint(len(self.boxes), (count,))], spread)

    def rooms(self, batch: int = 8, count: int = 20000) -> Tensor:
        """[batch, count, 3] random subsets of `room`, count <= 50,000."""
        return self.room[torch.rand(batch, len(self.room)).topk(count).indices]

    def frustum(self, height: int = 16, width: int = 44, depths: int = 118) -> Tensor:
        """[1, 6, depths, height, width, 3] points 1 to 60 m along the rays of the lower image."""
        rows, columns = torch.linspace(318, 899, height), torch.linspace(0, 1599, width)
        pixels = torch.stack([*torch.meshgrid(columns, rows, indexing="xy")], -1)
        pixels = torch.nn.functional.pad(pixels, (0, 1), value=1)
        to_ego = self.camera_to_ego[:, :3, :3] @ self.intrinsics.inverse()
        rays = torch.einsum("nij,hwj->nhwi", to_ego, pixels)
        along = torch.linspace(1, 60, depths).view(-1, 1, 1, 1)
        return (rays[:, None] * along + self.camera_to_ego[:, None, None, None, :3, 3])[None]


def read_scan(path: Path, columns: int) -> Tensor:
    return torch.from_numpy(np.fromfile(path, np.float32)).view(-1, columns)


@cache
def real_scans() -> Scans | None:
    """The samples in the folder that DRIVING_OPS_DATA names, if it is set."""
    if not os.environ.get("DRIVING_OPS_DATA"):
        return None
    folder = Path(os.environ["DRIVING_OPS_DATA"])
    cameras = json.loads((folder / "nuscenes_cameras.json").read_text())["cameras"].values()
    return Scans(
        name="real",
        front=read_scan(folder / "kitti_000008.bin", 4),
        boxes=torch.tensor(json.loads((folder / "kitti_000008_boxes.json").read_text())["boxes"]),
        surround=read_scan(folder / "nuscenes_lidar_top.bin", 5),
        room=read_scan(folder / "sunrgbd_000017.bin", 6)[:, :3].contiguous(),
        intrinsics=torch.tensor([camera["intrinsics"] for camera in cameras]),
        camera_to_ego=torch.tensor([camera["camera_to_ego"] for camera in cameras]),
        camera_to_lidar=torch.tensor([camera["camera_to_lidar"] for camera in cameras]),
    )


@cache
def simulated_scans() -> Scans:
    world = simulation.street()

    def lidar(elevations: Tensor, azimuths: Tensor) -> Tensor:
        points, hit = simulation.scan(world.solids, elevations, azimuths)
        return torch.cat([points, world.colours[hit].mean(1, keepdim=True)], 1)

    surround = lidar(torch.linspace(-24, 4, 32), torch.linspace(-180, 179.67, 1085))
    intrinsics, camera_to_ego = simulation.cameras()
    return Scans(
        name="simulated",
        front=lidar(torch.linspace(-14, 2, 44), torch.linspace(-40, 40, 420)),
        boxes=world.cars[world.cars[:, 0] > 0],
        surround=torch.nn.functional.pad(surround, (0, 1)),
        room=simulation.room(),
        intrinsics=intrinsics,
        camera_to_ego=camera_to_ego,
        camera_to_lidar=camera_to_ego,
    )
