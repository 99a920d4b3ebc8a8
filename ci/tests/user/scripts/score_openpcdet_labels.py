"""Gives nuScenes' validation labels to OpenPCDet's metric, as if a model had predicted them."""

import logging
from pathlib import Path

import torch
from pcdet.config import cfg, cfg_from_yaml_file
from pcdet.datasets import NuScenesDataset

cfg_from_yaml_file("tools/cfgs/dataset_configs/nuscenes_dataset.yaml", cfg)
cfg.VERSION = "v1.0-mini"
data = NuScenesDataset(cfg, ["car"], False, Path("data/nuscenes"), logging.root)
batch = data.collate_batch([data[index] for index in range(len(data))])
found = [
    {
        "pred_boxes": boxes[:, :-1],
        "pred_labels": boxes[:, -1].long(),
        "pred_scores": torch.linspace(0.9, 0.5, len(boxes)),
    }
    for boxes in torch.from_numpy(batch["gt_boxes"])
]
predictions = data.generate_prediction_dicts(batch, found, ["car"])
print(data.evaluation(predictions, ["car"], output_path="output/nuscenes")[0])
