"""A nuScenes v1.0-mini of the simulated street: one scene to train on and one to validate.

All ten classes are there, as stock configs balance them and paste each from one scan into another.
The six cameras all look ahead, and share one image.
"""

import json
import math
from collections import defaultdict

import numpy as np
import torch
from scenery import photograph, save_rgb

from driving_ops_testing import simulation

SCENES = ("scene-0061", "scene-0103")  # the kit knows its splits by these names
SIDES = ("FRONT", "FRONT_LEFT", "BACK_LEFT", "BACK", "BACK_RIGHT", "FRONT_RIGHT")
CAMERAS = [f"CAM_{side}" for side in SIDES]
SCAN, IMAGE = "samples/LIDAR_TOP/scan.pcd.bin", "samples/image.png"
FAR_FROM_ORIGIN = np.array([400.0, 1100, 0])
# Besides the street's cars: x, y, length, width, height and yaw.
OTHERS = {
    "vehicle.truck": [4.0, -9.8, 6.5, 2.4, 2.8, 0.0],
    "vehicle.bus.rigid": [5.0, 9.8, 11.0, 2.9, 3.4, 0.05],
    "vehicle.trailer": [20.5, -5.2, 9.0, 2.6, 3.7, 0.1],
    "vehicle.construction": [22.0, 1.6, 6.0, 2.7, 3.1, 0.2],
    "vehicle.motorcycle": [10.0, -2.9, 2.1, 0.8, 1.5, 0.4],
    "vehicle.bicycle": [11.0, 1.9, 1.7, 0.6, 1.3, -0.5],
    "human.pedestrian.adult": [8.0, 0.2, 0.7, 0.7, 1.75, 0.3],
    "movable_object.barrier": [3.5, -4.0, 0.5, 2.5, 1.0, 0.0],
    "movable_object.trafficcone": [5.0, 1.0, 0.4, 0.4, 1.0, 0.0],
}
ATTRIBUTES = {
    "vehicle.motorcycle": ["cycle.with_rider"],
    "vehicle.bicycle": ["cycle.with_rider"],
    "human.pedestrian.adult": ["pedestrian.standing"],
    "movable_object.barrier": [],
    "movable_object.trafficcone": [],
}


def turned(yaw):
    return [math.cos(yaw / 2), 0, 0, math.sin(yaw / 2)]


class Tables(defaultdict):
    def add(self, table, token, **fields):
        self[table].append({"token": token, **fields})


def links(name, step):
    """A record's neighbours in a chain of two."""
    return {"prev": f"{name}-0" if step else "", "next": "" if step else f"{name}-1"}


def add_sample(tables, scene, step, things):
    sample, time = f"{scene}-{step}", {"timestamp": 500_000 * (step + 2 * SCENES.index(scene))}
    tables.add("sample", sample, scene_token=scene, **time, **links(scene, step))
    for channel in ("LIDAR_TOP", *CAMERAS):
        tables.add(
            "sample_data",
            f"{channel}-{sample}",
            sample_token=sample,
            ego_pose_token="pose",
            calibrated_sensor_token=channel,
            filename=f"samples/{channel}/image.png" if channel in CAMERAS else SCAN,
            is_key_frame=True,
            height=simulation.IMAGE_SIZE[0],
            width=simulation.IMAGE_SIZE[1],
            **time,
            **links(f"{channel}-{scene}", step),
        )
    for index, (kind, (x, y, bottom, length, width, height, yaw)) in enumerate(things):
        tables.add(
            "sample_annotation",
            f"thing{index}-{sample}",
            sample_token=sample,
            instance_token=kind,
            attribute_tokens=ATTRIBUTES.get(kind, ["vehicle.parked"]),
            visibility_token="4",
            translation=list(FAR_FROM_ORIGIN + np.array([x, y, bottom + height / 2])),
            size=[width, length, height],
            rotation=turned(yaw),
            num_lidar_pts=10,
            num_radar_pts=0,
            **links(f"thing{index}-{scene}", step),
        )


def write_nuscenes(root):
    street, tables, intrinsics = simulation.street(), Tables(list), simulation.cameras()[0][0]
    others = {kind: [*box[:2], simulation.ROAD_LEVEL, *box[2:]] for kind, box in OTHERS.items()}
    things = [
        *(("vehicle.car", car) for car in street.cars.tolist() if car[0] > 0),
        *others.items(),
    ]
    solids = torch.cat([street.solids, torch.tensor(list(others.values()))])
    xyz, hit = simulation.scan(solids, torch.linspace(-24, 4, 32), torch.arange(-180, 180, 1 / 3))
    for folder in ("samples/LIDAR_TOP", "v1.0-mini"):
        (root / folder).mkdir(parents=True)
    intensity, ring = hit / len(solids), torch.zeros(len(hit))
    torch.column_stack([xyz, intensity, ring]).numpy().tofile(root / SCAN)
    save_rgb(root / IMAGE, photograph(solids, intrinsics.numpy(), simulation.IMAGE_SIZE))
    for camera in CAMERAS:  # mmdet3d's configs look for each in a folder of its name
        (root / "samples" / camera).symlink_to(".")

    for kind in dict(things):
        tables.add("category", kind, name=kind)
        tables.add("instance", kind, category_token=kind)
    for attribute in ("vehicle.parked", "cycle.with_rider", "pedestrian.standing"):
        tables.add("attribute", attribute, name=attribute)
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
            camera_intrinsic=intrinsics.tolist() if is_camera else [],
        )
    for scene in SCENES:
        tables.add("scene", scene, name=scene, log_token="log", first_sample_token=f"{scene}-0")
        for step in (0, 1):
            add_sample(tables, scene, step, things)
    for name, records in tables.items():
        (root / f"v1.0-mini/{name}.json").write_text(json.dumps(records))
