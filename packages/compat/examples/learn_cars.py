"""mmdet3d's stock PointPillars, cropped, learns the cars of one scan on the CPU.

Run it with `ci/nox -s learn`. The model's code is mmdet3d's, and mmcv has no binary: voxelization,
box overlaps and suppression come from driving-ops through `python -m driving_ops.compat`.
"""

import argparse
from pathlib import Path
from typing import Any

import mmdet3d
import torch
from matplotlib.figure import Figure
from mmdet3d.registry import MODELS
from mmdet3d.structures import Det3DDataSample, LiDARInstance3DBoxes
from mmdet3d.utils import register_all_modules
from mmengine import Config, MMLogger
from mmengine.structures import InstanceData
from torch import Tensor

from driving_ops_testing.scans import real_scans, simulated_scans

CONFIG = ".mim/configs/pointpillars/pointpillars_hv_secfpn_8xb6-160e_kitti-3d-car.py"
# 256 x 128 of the stock 432 x 496 pillars.
BOUNDS = [0, -10.24, -3, 40.96, 10.24, 1]


def cropped_point_pillars() -> Any:
    config = Config.fromfile(Path(mmdet3d.__file__).parent / CONFIG).model
    config.data_preprocessor.voxel_layer.point_cloud_range = BOUNDS
    config.voxel_encoder.point_cloud_range = BOUNDS
    config.middle_encoder.output_shape = [128, 256]
    config.bbox_head.anchor_generator.ranges = [[*BOUNDS[:2], -1.78, *BOUNDS[3:5], -1.78]]
    register_all_modules()
    model = MODELS.build(config)
    MMLogger.get_instance("quiet", log_level="WARNING")  # or each layer reports its initialisation
    model.init_weights()
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm1d | torch.nn.BatchNorm2d):
            layer.momentum = 1.0  # one scan is the whole data set
    return model


def learn(points: Tensor, cars: Any, steps: int) -> Any:
    """Trains on the scan, and returns the prediction for it."""
    model, sample = cropped_point_pillars(), Det3DDataSample(metainfo={"box_type_3d": type(cars)})
    sample.gt_instances_3d = InstanceData(bboxes_3d=cars, labels_3d=torch.zeros(len(cars)).long())
    batch = {"inputs": {"points": [points]}, "data_samples": [sample]}
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 3e-3, total_steps=steps)
    for step in range(1, steps + 1):
        losses = model(**model.data_preprocessor(batch, training=True), mode="loss")
        loss = model.parse_losses(losses)[0]
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
        if step in (1, steps) or step % 10 == 0:
            print(f"step {step:3}  loss {loss.item():.3f}", flush=True)
    with torch.no_grad():
        return model.eval().test_step(batch)[0].pred_instances_3d


def draw(path: Path, title: str, points: Tensor, cars: Any, found: Any) -> None:
    figure = Figure(figsize=(10, 5.6), layout="constrained")
    axes = figure.subplots()
    axes.scatter(points[:, 0], points[:, 1], s=0.4, color="0.45", linewidths=0)
    for boxes, label, colour, width in (
        (cars, "labelled", "skyblue", 4),
        (found.bboxes_3d, "found, with its score", "tab:red", 1),
    ):
        axes.plot([], [], label=label, color=colour, linewidth=width)
        for corners in boxes.corners:
            axes.plot(*corners[[0, 3, 7, 4, 0], :2].T, color=colour, linewidth=width)
    for box, score in zip(found.bboxes_3d.tensor.tolist(), found.scores_3d.tolist(), strict=True):
        axes.annotate(f"{score:.2f}", box[:2], ha="center", va="center", color="tab:red")
    axes.set(title=title, xlabel="ahead (m)", ylabel="left (m)", aspect="equal")
    axes.set(xlim=BOUNDS[0::3], ylim=BOUNDS[1::3])
    axes.legend(loc="upper right")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="ci/nox -s learn --",
        description="Learns the KITTI scan in DRIVING_OPS_DATA, or else a simulated street.",
    )
    parser.add_argument("--steps", type=int, default=80)
    parser.add_argument("--output", type=Path, default=Path("build/learn_cars.png"))
    options = parser.parse_args()
    if options.steps < 1:
        parser.error(f"--steps must be at least 1, got {options.steps}")

    torch.manual_seed(0)
    scan = real_scans() or simulated_scans()
    cars = LiDARInstance3DBoxes(scan.boxes)
    found = learn(scan.front, cars, options.steps)
    overlaps = LiDARInstance3DBoxes.overlaps(cars, found.bboxes_3d)
    best = torch.nn.functional.pad(overlaps, (0, 1)).amax(1)  # 0 if nothing was found
    summary = f"{len(found)} boxes for {len(cars)} cars, mean 3D IoU {best.mean():.2f}"
    title = f"PointPillars after {options.steps} steps on this {scan.name} scan: {summary}"
    draw(options.output, title, scan.front, cars, found)
    print(f"{title}\nSaved {options.output}")


if __name__ == "__main__":
    main()
