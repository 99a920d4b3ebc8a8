"""What the demo runs on: a user's scan, the real samples, or the simulated street."""

from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from driving_ops.bev_pool import frustum_points
from driving_ops.voxelize import hard_voxelize
from driving_ops_testing import simulation
from driving_ops_testing.scans import Scans, real_scans, simulated_scans

from .scan_file import read_points

NEAR = 20.0  # metres from the sensor within which neighbourhoods are shown
_CAMERA_COLOURS = torch.tensor(
    [[1, 0.4, 0.3], [1, 0.8, 0.2], [0.4, 0.9, 0.4], [0.3, 0.8, 1], [0.6, 0.5, 1], [1, 0.5, 0.9]]
)


@dataclass(frozen=True)
class Views:
    """Stands in for an image backbone: a colour and a depth (inf if unknown) for each pixel."""

    source: str
    intrinsics: Tensor  # [6, 3, 3]
    camera_to_lidar: Tensor  # [6, 4, 4]
    colours: Tensor  # [6, h, w, 3]
    depths: Tensor  # [6, h, w]


@dataclass(frozen=True)
class Scene:
    source: str
    points: Tensor  # [N, 3 or more]
    boxes: Tensor  # [T, 7]
    views: Views


def load(scan: Path | None, columns: int | None) -> Scene:
    samples = real_scans()
    if scan:
        points, rig = read_points(scan, columns), samples or simulated_scans()
        if not (points[:, :2].abs().amax(1) < NEAR).any():
            raise ValueError(
                f"{scan} has no point within {NEAR:.0f} m of the origin: the demo needs metres, "
                "with the sensor at the origin"
            )
        source = f"{scan.name}, with boxes put on its densest clusters"
        return Scene(source, points, _boxes_on_clusters(points), _project(points, rig))
    if samples:
        source = "the KITTI sample with its labelled cars, and the nuScenes sample's cameras"
        return Scene(source, samples.front, samples.boxes, _project(samples.surround, samples))
    street = simulation.street()
    points = simulation.scan(street.solids, torch.linspace(-24, 3, 64), torch.arange(1800) / 5)[0]
    source = "a simulated street, as neither a scan nor DRIVING_OPS_DATA was given"
    return Scene(source, torch.nn.functional.pad(points, (0, 1)), street.cars, _render(street))


def _boxes_on_clusters(points: Tensor, count: int = 6) -> Tensor:
    """Car-sized boxes where most points stand above the road, or failing that, anywhere."""
    away = points[points[:, :2].norm(dim=1) > 4]
    _, voxels, _, sizes = hard_voxelize(away, [4, 4, 1.5], [-40, -40, -1.3, 40, 40, 0.2], 2000, 400)
    if not len(sizes):
        _, voxels, _, sizes = hard_voxelize(points, [4, 4, 8], [-40, -40, -3, 40, 40, 5], 2000, 400)
    if not len(sizes):
        raise ValueError("the scan has no point within 40 m and with z from -3 to 5: is z up?")
    fullest = sizes.topk(min(count, len(sizes))).indices
    centres = voxels[fullest, :, :2].sum(1) / sizes[fullest, None]
    return torch.cat([centres, torch.tensor([-1.6, 4.2, 2.4, 1.8, 0]).expand(len(centres), 5)], 1)


def _render(street: simulation.World, size: tuple[int, int] = (180, 160)) -> Views:
    intrinsics, poses = simulation.cameras()
    ahead = frustum_points(
        intrinsics[None], poses[None], torch.ones(1), simulation.IMAGE_SIZE, size
    )
    casts = [
        simulation.cast(street.solids, pose[:3, 3], pixels[0] - pose[:3, 3])
        for pose, pixels in zip(poses, ahead[0], strict=True)
    ]
    depths, hits = (torch.stack(part) for part in zip(*casts, strict=True))
    return Views("ray-cast images", intrinsics, poses, street.colours[hits], depths)


def _project(points: Tensor, rig: Scans, size: tuple[int, int] = (64, 176)) -> Views:
    """There are no images, so each camera has one colour and takes its depths from the lidar."""
    depths = torch.full((6, size[0] * size[1]), torch.inf)
    for depth, intrinsics, pose in zip(depths, rig.intrinsics, rig.camera_to_lidar, strict=True):
        u, v, z = ((points[:, :3] - pose[:3, 3]) @ pose[:3, :3] @ intrinsics.T).unbind(1)
        row, column = (
            (pixel / z * (cells - 1) / (full - 1)).round()
            for pixel, cells, full in zip((v, u), size, simulation.IMAGE_SIZE, strict=True)
        )
        seen = (z > 1) & (row >= 0) & (row < size[0]) & (column >= 0) & (column < size[1])
        depth.scatter_reduce_(0, (row * size[1] + column)[seen].long(), z[seen], "amin")
    colours = _CAMERA_COLOURS[:, None, None].expand(6, *size, 3)
    source = f"{rig.name} rig, lidar depths"
    return Views(source, rig.intrinsics, rig.camera_to_lidar, colours, depths.view(6, *size))
