"""A nuScenes v1.0-mini of the simulated street: one scene to train on and one to validate."""

import json
import math
from collections import defaultdict

import numpy as np
from matplotlib.image import imsave

from driving_ops_testing import simulation
from driving_ops_testing.scans import simulated_scans

SCENES = ("scene-0061", "scene-0103")  # the kit knows its splits by these names
SIDES = ("FRONT", "FRONT_LEFT", "BACK_LEFT", "BACK", "BACK_RIGHT", "FRONT_RIGHT")
CAMERAS = [f"CAM_{side}" for side in SIDES]
SCAN, IMAGE = "samples/LIDAR_TOP/scan.pcd.bin", "samples/image.png"
FAR_FROM_ORIGIN = np.array([400.0, 1100, 0])


def turned(yaw):
    return [math.cos(yaw / 2), 0, 0, math.sin(yaw / 2)]


class Tables(defaultdict):
    def add(self, table, token, **fields):
        self[table].append({"token": token, **fields})


def links(name, step):
    """A record's neighbours in a chain of two."""
    return {"prev": f"{name}-0" if step else "", "next": "" if step else f"{name}-1"}


def add_sample(tables, scene, step, cars):
    sample, time = f"{scene}-{step}", {"timestamp": 500_000 * (step + 2 * SCENES.index(scene))}
    tables.add("sample", sample, scene_token=scene, **time, **links(scene, step))
    for channel in ("LIDAR_TOP", *CAMERAS):
        tables.add(
            "sample_data",
            f"{channel}-{sample}",
            sample_token=sample,
            ego_pose_token="pose",
            calibrated_sensor_token=channel,
            filename=IMAGE if channel in CAMERAS else SCAN,
            is_key_frame=True,
            height=simulation.IMAGE_SIZE[0],
            width=simulation.IMAGE_SIZE[1],
            **time,
            **links(f"{channel}-{scene}", step),
        )
    for index, (x, y, bottom, length, width, height, yaw) in enumerate(cars):
        tables.add(
            "sample_annotation",
            f"car{index}-{sample}",
            sample_token=sample,
            instance_token="car",
            attribute_tokens=["parked"],
            visibility_token="4",
            translation=list(FAR_FROM_ORIGIN + np.array([x, y, bottom + height / 2])),
            size=[width, length, height],
            rotation=turned(yaw),
            num_lidar_pts=10,
            num_radar_pts=0,
            **links(f"car{index}-{scene}", step),
        )


def write_nuscenes(root):
    scans, tables = simulated_scans(), Tables(list)
    for folder in ("samples/LIDAR_TOP", "v1.0-mini"):
        (root / folder).mkdir(parents=True)
    scans.surround.numpy().tofile(root / SCAN)
    imsave(root / IMAGE, np.zeros((*simulation.IMAGE_SIZE, 3)))

    tables.add("category", "car", name="vehicle.car")
    tables.add("instance", "car", category_token="car")
    tables.add("attribute", "parked", name="vehicle.parked")
    tables.add("visibility", "4")
    tables.add("log", "log")
    tables.add("map", "map", log_tokens=["log"], filename=IMAGE)
    tables.add("ego_pose", "pose", translation=list(FAR_FROM_ORIGIN), rotation=turned(0))
    for channel in ("LIDAR_TOP", *CAMERAS):
        is_camera = channel in CAMERAS
        tables.add("sensor", channel, channel=channel, modality="camera" if is_camera else "lidar")
        tables.add(
            "calibrated_sensor",
            channel,
            sensor_token=channel,
            translation=[0, 0, 0],
            rotation=[0.5, -0.5, 0.5, -0.5] if is_camera else turned(0),
            camera_intrinsic=scans.intrinsics[0].tolist() if is_camera else [],
        )
    for scene in SCENES:
        tables.add("scene", scene, name=scene, log_token="log", first_sample_token=f"{scene}-0")
        for step in (0, 1):
            add_sample(tables, scene, step, scans.boxes.tolist())
    for name, records in tables.items():
        (root / f"v1.0-mini/{name}.json").write_text(json.dumps(records))
