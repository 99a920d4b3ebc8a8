"""What the tiny data sets share: photographs of simulated worlds, and files with their folders."""

import numpy as np
import torch
from PIL import Image

from driving_ops_testing import simulation

LOOKING_ALONG_X = np.array([[0.0, -1, 0], [0, 0, -1], [1, 0, 0]])  # from a world to its camera
SKY = [0.6, 0.75, 0.95]
_COARSENESS = 4  # pixels that share a ray, along each axis


def file_in(root, name):
    (root / name).parent.mkdir(parents=True, exist_ok=True)
    return root / name


def colours_of(solids):
    return torch.rand(len(solids), 3, generator=torch.Generator().manual_seed(0))


def photograph(solids, intrinsics, size, to_camera=LOOKING_ALONG_X):
    """[height, width, 3] from 0 to 1, as a camera at the origin sees the solids."""
    rows, columns = np.mgrid[: size[0] : _COARSENESS, : size[1] : _COARSENESS] + _COARSENESS / 2
    pixels = np.stack([columns, rows, np.ones_like(rows)], -1)
    rays = torch.tensor(pixels @ np.linalg.inv(intrinsics @ to_camera).T, dtype=torch.float32)
    distance, hit = simulation.cast(solids, torch.zeros(3), rays)
    image = colours_of(solids)[hit].where(distance.isfinite()[..., None], torch.tensor(SKY))
    return image.numpy().repeat(_COARSENESS, 0).repeat(_COARSENESS, 1)[: size[0], : size[1]]


def save_rgb(path, image):
    """matplotlib would add a fourth channel to a PNG, which OpenPCDet passes on to the model."""
    Image.fromarray((image * 255).astype(np.uint8)).save(path)


def corners_of(box):
    """[8, 3] for a box with z at its bottom."""
    *bottom, length, width, height, yaw = box
    corners = np.mgrid[-0.5:1, -0.5:1, 0:2].reshape(3, 8).T * [length, width, height]
    return corners @ simulation.yaw_rotation(yaw).numpy().T + bottom


def outline(box, projection, size):
    """Left, top, right and bottom in the image, of a box that is in front of the camera."""
    pixels = corners_of(box) @ projection.T
    pixels = (pixels[:, :2] / pixels[:, 2:]).clip(0, [size[1] - 1, size[0] - 1])
    return *pixels.min(0), *pixels.max(0)
