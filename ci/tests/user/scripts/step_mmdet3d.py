"""One training step and one prediction by mmengine's Runner, with the config that is named."""

import sys

import torch
from mmengine import Config
from mmengine.evaluator import BaseMetric
from mmengine.hooks import Hook
from mmengine.registry import METRICS
from mmengine.runner import Runner
from shrink_mmdet3d import shrink, without_downloads
from step_checks import StepWatch, check_prediction, refuse_downloads


class CheckStep(Hook):
    def before_train(self, runner):
        # Without its checkpoint, a ResNet starts with each residual branch scaled by zero, which
        # would keep every gradient from its deformable layers.
        for layer in runner.model.modules():
            if isinstance(layer, torch.nn.BatchNorm2d) and not layer.weight.any():
                torch.nn.init.constant_(layer.weight, 0.1)
        if type(runner.model).__name__ == "SMOKEMono3D":
            # Its threshold of 0.25 is not in the config, and its scores start at 0.01.
            torch.nn.init.zeros_(runner.model.bbox_head.conv_cls.bias)
        parts = [
            part
            for part in runner.model.children()
            if any(weight.requires_grad for weight in part.parameters())
        ]
        self.watch = StepWatch(runner.model, *parts)

    def after_train_iter(self, runner, batch_idx, data_batch, outputs):
        self.watch.check(outputs["loss"])
        print(f"Stepped with a loss of {outputs['loss'].item()}")


@METRICS.register_module()
class CheckPrediction(BaseMetric):
    default_prefix = "checked"

    def process(self, data_batch, data_samples):
        (sample,) = data_samples
        if "pred_pts_seg" in sample:
            found = sample["pred_pts_seg"]["pts_semantic_mask"]
            scores = sample["pts_seg_logits"]["pts_seg_logits"].T
            assert len(found) == len(data_batch["inputs"]["points"][0])
        elif not sample["pred_instances_3d"]:  # a detector of boxes in images
            found, scores = sample["pred_instances"]["bboxes"], sample["pred_instances"]["scores"]
        else:
            found = sample["pred_instances_3d"]["bboxes_3d"].tensor
            scores = sample["pred_instances_3d"]["scores_3d"]
        check_prediction(found, scores)
        self.results.append(len(found))

    def compute_metrics(self, results):
        print(f"Predicted {results[0]} boxes or labels")
        return {}


sys.addaudithook(refuse_downloads)
config = Config.fromfile(sys.argv[1]).to_dict()
without_downloads(config)
shrink(config)
config.update(work_dir="run", randomness={"seed": 0})
config.update(val_cfg=None, val_dataloader=None, val_evaluator=None)
config["train_cfg"]["max_epochs"] = 1
config["default_hooks"]["checkpoint"] = None
config["test_evaluator"] = {"type": "CheckPrediction"}
runner = Runner.from_cfg(Config(config))
runner.register_hook(CheckStep())
runner.train()
runner.test()
