"""SUN RGB-D, ScanNet and S3DIS of one simulated room.

Each is in the form that mmdet3d's extraction scripts leave, from which `create_data` starts. Those
scripts are not in its wheel, and SUN RGB-D's need MATLAB.
"""

import math

import numpy as np
import torch
from matplotlib.image import imsave
from scenery import colours_of, file_in, outline, photograph

from driving_ops_testing import simulation

FLOOR = -1.2
# x right and y ahead: bottom centre, size and yaw. Then the class in ScanNet and in S3DIS.
ROOM = [
    ("floor", [0, 1.4, FLOOR - 0.1, 3.0, 3.8, 0.1, 0], 2, 1),
    ("wall", [0, 3.3, FLOOR, 3.0, 0.1, 2.4, 0], 1, 2),
    ("wall", [-1.5, 1.4, FLOOR, 0.1, 3.8, 2.4, 0], 1, 2),
    ("wall", [1.5, 1.4, FLOOR, 0.1, 3.8, 2.4, 0], 1, 2),
    ("sofa", [-0.6, 2.7, FLOOR, 1.5, 0.8, 0.8, 0], 6, 9),
    ("bookshelf", [0.9, 3.0, FLOOR, 0.9, 0.4, 1.8, 0], 10, 10),
    ("table", [0.6, 1.9, FLOOR, 0.9, 0.7, 0.7, 0], 7, 7),
    ("chair", [-0.6, 1.6, FLOOR, 0.5, 0.5, 0.6, 0], 5, 8),
]
NAMES, BOXES, SCANNET_CLASSES, S3DIS_CLASSES = map(np.array, zip(*ROOM, strict=True))
SOLIDS = torch.tensor(BOXES, dtype=torch.float32)
FURNITURE = ~np.isin(NAMES, ["floor", "wall"])
CENTRES = BOXES[:, :3] + BOXES[:, 3:6] * [0, 0, 0.5]

IMAGE_SIZE = 530, 730
INTRINSICS = np.array([[530.0, 0, 365], [0, 530, 265], [0, 0, 1]])
LOOKING_ALONG_Y = np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]])


def coloured_scan(rays, white):
    """About `rays` squared points of xyz and colour, and the solid that each lies on."""
    elevations, azimuths = torch.linspace(-45, 15, rays), torch.linspace(50, 130, rays)
    xyz, hit = simulation.scan(SOLIDS, elevations, azimuths, noise=0.005)
    return torch.cat([xyz, colours_of(SOLIDS)[hit] * white], 1).numpy(), hit.numpy()


def write_sunrgbd(root):
    folder = root / "sunrgbd_trainval"
    labels = []
    for name, box, centre in zip(
        NAMES[FURNITURE], BOXES[FURNITURE], CENTRES[FURNITURE], strict=True
    ):
        left, top, right, bottom = outline(box, INTRINSICS @ LOOKING_ALONG_Y, IMAGE_SIZE)
        halves, heading = box[[4, 3, 5]] / 2, (math.cos(box[6]), math.sin(box[6]))
        numbers = left, top, right - left, bottom - top, *centre, *halves, *heading
        labels.append(f"{name} {' '.join(map(str, numbers))}\n")
    file_in(folder, "label/000001.txt").write_text("".join(labels))
    np.savetxt(file_in(folder, "calib/000001.txt"), [np.eye(3).ravel(), INTRINSICS.T.ravel()])
    image = photograph(SOLIDS, INTRINSICS, IMAGE_SIZE, LOOKING_ALONG_Y)
    imsave(file_in(folder, "image/000001.jpg"), image)
    save_matlab(file_in(folder, "depth/000001.mat"), "instance", coloured_scan(230, 1)[0])
    for split in ("train", "val"):
        (folder / f"{split}_data_idx.txt").write_text("1\n")


def save_matlab(path, name, matrix):
    """One float32 matrix, in MATLAB's version 4 format."""
    header = np.array([10, *matrix.shape, 0, len(name) + 1], "<i4")
    path.write_bytes(header.tobytes() + f"{name}\0".encode() + matrix.astype("<f4").tobytes("F"))


def write_scannet(root):
    points, hit = coloured_scan(230, 255)
    boxes = np.column_stack([CENTRES, BOXES[:, 3:6], SCANNET_CLASSES])[FURNITURE]
    arrays = {
        "vert": points,
        "ins_label": hit + 1,
        "sem_label": SCANNET_CLASSES[hit],
        "aligned_bbox": boxes,
        "unaligned_bbox": boxes,
        "axis_align_matrix": np.eye(4),
    }
    for name, array in arrays.items():
        np.save(file_in(root, f"scannet_instance_data/scene0000_00_{name}.npy"), array)
    for split in ("train", "val", "test"):
        file_in(root, f"meta_data/scannetv2_{split}.txt").write_text("scene0000_00\n")


def write_s3dis(root):
    points, hit = coloured_scan(150, 255)
    points[:, :3] -= points[:, :3].min(0)
    arrays = {"point": points, "ins_label": hit + 1, "sem_label": S3DIS_CLASSES[hit]}
    for area in range(1, 7):
        (root / f"Stanford3dDataset_v1.2_Aligned_Version/Area_{area}/office_1").mkdir(parents=True)
        for name, array in arrays.items():
            np.save(file_in(root, f"s3dis_data/Area_{area}_office_1_{name}.npy"), array)
