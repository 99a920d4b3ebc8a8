"""A Waymo of two short drives along the simulated street, as OpenPCDet's converter leaves it.

The converter itself needs TensorFlow. One drive sees the street mirrored, so that augmentation
finds room to paste objects from the other.
"""

import pickle

import numpy as np
import torch
from kitti_tree import PEOPLE

from driving_ops_testing import simulation

PROCESSED = "waymo_processed_data_v0_5_0"
DRIVES = {"segment-1": 1, "segment-2": -1}
FRAMES, METRES_A_FRAME = 3, 0.5
NOT_IN_A_NO_LABEL_ZONE = -1


def street_from_the_road(side):
    """Points, names and boxes. Waymo has its origin on the road, and z at a box's centre."""
    street, mirror = simulation.street(), torch.tensor([1, side, 1, 1, 1, 1, side])
    people = torch.tensor(list(PEOPLE.values()))
    beams, azimuths = torch.linspace(-17.6, 2.4, 64), torch.linspace(-180, 179.86, 2650)
    xyz, _ = simulation.scan(torch.cat([street.solids, people]) * mirror, beams, azimuths)
    boxes = torch.cat([street.cars, people]) * mirror
    xyz[:, 2] -= simulation.ROAD_LEVEL
    boxes[:, 2] += boxes[:, 5] / 2 - simulation.ROAD_LEVEL
    return xyz.numpy(), np.array(["Vehicle"] * len(street.cars) + list(PEOPLE)), boxes.numpy()


def count_inside(xyz, box):
    local = (xyz - box[:3]) @ simulation.yaw_rotation(box[6]).numpy()
    return (abs(local) <= box[3:6] / 2).all(1).sum()


def write_drive(folder, side):
    xyz, names, boxes = street_from_the_road(side)
    counts = np.array([count_inside(xyz, box) for box in boxes])
    folder.mkdir(parents=True)
    frames = []
    for index in range(FRAMES):
        pose = np.eye(4, dtype=np.float32)
        pose[0, 3] = index * METRES_A_FRAME
        intensity_and_so_on = np.tile([0.3, 0.1, NOT_IN_A_NO_LABEL_ZONE], (len(xyz), 1))
        points = np.hstack([xyz - pose[:3, 3], intensity_and_so_on], dtype=np.float32)
        np.save(folder / f"{index:04}.npy", points)
        at_rest = np.hstack([boxes[:, :3] - pose[:3, 3], boxes[:, 3:], np.zeros((len(boxes), 2))])
        frames.append(
            {
                "point_cloud": {"lidar_sequence": folder.name, "sample_idx": index},
                "frame_id": f"{folder.name}_{index:03}",
                "pose": pose,
                "annos": {
                    "name": names,
                    "difficulty": np.zeros(len(names), int),
                    "num_points_in_gt": counts,
                    "gt_boxes_lidar": at_rest,
                },
            }
        )
    (folder / f"{folder.name}.pkl").write_bytes(pickle.dumps(frames))
    return frames


def proposals(frame, random):
    """What a first stage might have stored for MPPNet: each label, a little off."""
    names, boxes = frame["annos"]["name"], frame["annos"]["gt_boxes_lidar"]
    return {
        "frame_id": frame["frame_id"],
        "name": names,
        "boxes_lidar": random.normal(boxes, 0.05),
        "score": random.uniform(0.5, 1, len(names)),
    }


def write_waymo(root):
    frames = []
    for name, side in DRIVES.items():
        frames += write_drive(root / PROCESSED / name, side)
    (root / f"{PROCESSED}_infos_train.pkl").write_bytes(pickle.dumps(frames))
    random = np.random.default_rng(0)
    (root / "proposals.pkl").write_bytes(pickle.dumps([proposals(one, random) for one in frames]))
    (root / "ImageSets").mkdir()
    for split in ("train", "val"):
        (root / f"ImageSets/{split}.txt").write_text("".join(f"{n}.tfrecord\n" for n in DRIVES))
