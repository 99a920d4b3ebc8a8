"""Gives a config's validation labels to its own evaluator, as if a model had predicted them."""

import sys

import torch
from mmdet3d.registry import DATASETS, METRICS
from mmdet3d.utils import register_all_modules
from mmengine import Config

register_all_modules()
config = Config.fromfile(sys.argv[1])
data = DATASETS.build({**config.val_dataloader.dataset, "load_eval_anns": True})
metric = METRICS.build(config.val_evaluator)
metric.dataset_meta = {**data.metainfo, "version": "v1.0-mini"}  # only nuScenes has versions
for index in range(len(data)):
    labelled = data.get_data_info(index)["eval_ann_info"]
    labels = torch.from_numpy(labelled["gt_labels_3d"])
    found = {
        "bboxes_3d": labelled["gt_bboxes_3d"][labels >= 0],
        "labels_3d": labels[labels >= 0],
        "scores_3d": torch.linspace(0.9, 0.5, len(labels))[labels >= 0],
    }
    metric.process({}, [{"sample_idx": index, "pred_instances_3d": found, "pred_instances": {}}])
for name, value in metric.evaluate(len(data)).items():
    print(f"{name}: {value}")
