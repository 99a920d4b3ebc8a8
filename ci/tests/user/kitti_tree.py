"""A KITTI of two frames, in the files that its authors distribute.

Frame 8 is the real one if DRIVING_OPS_DATA is set, and otherwise the simulated street. Frame 0 is
that street mirrored, with a pedestrian and a cyclist, as stock augmentation pastes all three
classes from one frame into another. The images are always of the simulated street.
"""

import math
import os
from functools import partial
from pathlib import Path

import numpy as np
import torch
from scenery import LOOKING_ALONG_X, file_in, outline, photograph, save_rgb

from driving_ops_testing import simulation

WIDTH, HEIGHT = 1242, 375
PROJECTION = np.array([[720.0, 0, WIDTH / 2, 0], [0, 720, 172, 0], [0, 0, 1, 0]])
LIDAR_TO_CAMERA = LOOKING_ALONG_X @ np.eye(3, 4)
PEOPLE = {
    "Pedestrian": [12.0, 1.0, simulation.ROAD_LEVEL, 0.7, 0.6, 1.75, 0.4],
    "Cyclist": [13.0, -0.8, simulation.ROAD_LEVEL, 1.8, 0.6, 1.7, -0.3],
}


def calibration():
    matrices = {
        **{f"P{camera}": PROJECTION for camera in range(4)},
        "R0_rect": np.eye(3),
        "Tr_velo_to_cam": LIDAR_TO_CAMERA,
        "Tr_imu_to_velo": np.eye(3, 4),
    }
    return "".join(f"{name}: {' '.join(map(str, m.flat))}\n" for name, m in matrices.items())


def label(kind, box):
    """A line of a label file, for a box in the lidar's frame with z at its bottom."""
    *bottom, length, width, height, yaw = box
    pixels = outline(box, PROJECTION[:, :3] @ LOOKING_ALONG_X, (HEIGHT, WIDTH))
    place, turn = LOOKING_ALONG_X @ bottom, -yaw - math.pi / 2
    seen_from = turn - math.atan2(place[0], place[2])
    numbers = seen_from, *pixels, height, width, length, *place, turn
    return f"{kind} 0.00 0 {' '.join(f'{number:.2f}' for number in numbers)}\n"


def simulated_frame(side, people):
    street, mirror = simulation.street(), torch.tensor([1, side, 1, 1, 1, 1, side])
    solids = torch.cat([street.solids * mirror, torch.tensor(list(people.values())).view(-1, 7)])
    xyz, _ = simulation.scan(solids, torch.linspace(-14, 2, 44), torch.linspace(-40, 40, 420))
    cars = [("Car", car) for car in (street.cars * mirror).tolist() if car[0] > 0]
    labels = "".join(label(*thing) for thing in [*cars, *people.items()])
    scan = torch.nn.functional.pad(xyz, (0, 1), value=0.3).numpy().tobytes()
    return scan, calibration(), labels, photograph(solids, PROJECTION[:, :3], (HEIGHT, WIDTH))


def real_frame(folder):
    texts = [(folder / f"kitti_000008_{name}.txt").read_text() for name in ("calib", "label")]
    return (folder / "kitti_000008.bin").read_bytes(), *texts


def write_kitti(root):
    path = partial(file_in, root)
    frames = {"000000": simulated_frame(-1, PEOPLE), "000008": simulated_frame(1, {})}
    if samples := os.environ.get("DRIVING_OPS_DATA"):
        frames["000008"] = *real_frame(Path(samples)), frames["000008"][-1]
    for name, (scan, calib, labels, image) in frames.items():
        for part in ("training", "testing"):
            path(f"{part}/velodyne/{name}.bin").write_bytes(scan)
            path(f"{part}/calib/{name}.txt").write_text(calib)
            save_rgb(path(f"{part}/image_2/{name}.png"), image)
        path(f"training/label_2/{name}.txt").write_text(labels)
        road = f"# Plane\nWidth 4\nHeight 1\n0 -1 0 {-simulation.ROAD_LEVEL}\n"
        path(f"training/planes/{name}.txt").write_text(road)
    for split in ("train", "val", "test"):
        path(f"ImageSets/{split}.txt").write_text("\n".join(frames) + "\n")
