"""The KITTI of kitti_tree.py with depth maps, and a camera a quarter as wide and high.

CaDDN's config cannot resize images, and its ResNet-101 takes minutes on whole ones.
"""

import numpy as np
import torch
from kitti_tree import write_kitti
from PIL import Image

SHRINK = 4
STEPS_A_METRE = 256


def shrink_numbers(path, columns, prefix=""):
    rows = [line.split() for line in path.read_text().splitlines() if line]
    for row in rows:
        if row[0].startswith(prefix):
            row[columns] = [str(float(number) / SHRINK) for number in row[columns]]
    path.write_text("".join(" ".join(row) + "\n" for row in rows))


def depth_map(scan, calibration, width, height):
    """Each pixel has the depth of the farthest return near it, or zero."""
    rows = dict(line.split(":") for line in calibration.read_text().splitlines())
    project, rectify, to_camera = (
        np.array(rows[name].split(), float).reshape(3, -1)
        for name in ("P2", "R0_rect", "Tr_velo_to_cam")
    )
    xyz = np.fromfile(scan, np.float32).reshape(-1, 4)[:, :3]
    in_camera = (xyz @ to_camera[:, :3].T + to_camera[:, 3]) @ rectify.T
    *scaled, depth = (in_camera @ project[:, :3].T + project[:, 3]).T
    column, row = np.floor(scaled / depth).astype(int)
    seen = (depth > 0) & (column >= 0) & (column < width) & (row >= 0) & (row < height)
    sparse = torch.zeros(1, height, width, dtype=torch.float64)
    sparse.numpy()[0, row[seen], column[seen]] = depth[seen]
    return torch.nn.functional.max_pool2d(sparse, 3, stride=1, padding=1)[0].numpy()


def write_kitti_with_depth(root):
    write_kitti(root)
    folder = root / "training"
    (folder / "depth_2").mkdir()
    for path in (folder / "image_2").iterdir():
        image, calibration = Image.open(path).reduce(SHRINK), folder / f"calib/{path.stem}.txt"
        image.save(path)
        shrink_numbers(calibration, slice(1, 9), prefix="P")  # a projection's first two rows
        shrink_numbers(folder / f"label_2/{path.stem}.txt", slice(4, 8))  # the box in the image
        depth = depth_map(folder / f"velodyne/{path.stem}.bin", calibration, *image.size)
        steps = (depth * STEPS_A_METRE).astype(np.uint16)
        Image.fromarray(steps).save(folder / "depth_2" / path.name)
