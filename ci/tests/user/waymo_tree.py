"""One frame of the simulated street from Waymo's five cameras, in mmdet3d's "KITTI format".

The index is written here too, since mmdet3d's converter needs TensorFlow and Waymo's own records.
"""

import math
import pickle

import numpy as np
from matplotlib.image import imsave
from scenery import LOOKING_ALONG_X, file_in, photograph

from driving_ops_testing import simulation

HEADINGS = {"FRONT": 0, "FRONT_LEFT": 45, "FRONT_RIGHT": -45, "SIDE_LEFT": 90, "SIDE_RIGHT": -90}
IMAGE_SIZE = 640, 960
INTRINSICS = np.array([[1030.0, 0, 480], [0, 1030, 320], [0, 0, 1]])


def write_camera(folder, heading):
    to_camera = LOOKING_ALONG_X @ simulation.yaw_rotation(-math.radians(heading)).numpy()
    image = photograph(simulation.street().solids, INTRINSICS, IMAGE_SIZE, to_camera)
    imsave(file_in(folder, "0.jpg"), image)
    lidar2cam, cam2img = np.eye(4), INTRINSICS @ np.eye(3, 4)
    # The frame's origin is on the road, below the cameras.
    lidar2cam[:3] = to_camera @ np.column_stack([np.eye(3), [0, 0, simulation.ROAD_LEVEL]])
    return {
        "img_path": "0.jpg",
        "height": IMAGE_SIZE[0],
        "width": IMAGE_SIZE[1],
        "lidar2cam": lidar2cam.tolist(),
        "cam2img": cam2img.tolist(),
        "lidar2img": (cam2img @ lidar2cam).tolist(),
    }


def write_waymo(root):
    folder = root / "kitti_format"
    cars = [
        {
            "bbox_3d": [x, y, bottom - simulation.ROAD_LEVEL, *rest],
            "bbox_label_3d": 0,
            "bbox": [0.0] * 4,  # as the converter has it for a box that no image is labelled with
            "bbox_label": 0,
        }
        for x, y, bottom, *rest in simulation.street().cars.tolist()
        if x > 0
    ]
    frame = {
        "sample_idx": 0,
        "timestamp": 0,
        "context_name": "street",
        "images": {
            f"CAM_{side}": write_camera(folder / f"training/image_{index}", heading)
            for index, (side, heading) in enumerate(HEADINGS.items())
        },
        "instances": cars,
        "cam_sync_instances": cars,
    }
    index = pickle.dumps({"metainfo": {"dataset": "waymo"}, "data_list": [frame]})
    for split in ("train", "val"):
        (folder / f"waymo_infos_{split}.pkl").write_bytes(index)
