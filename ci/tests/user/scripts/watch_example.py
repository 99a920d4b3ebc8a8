"""Runs an example's training script on ranks, and checks its first step and its predictions.

Usage: watch_example.py "<names in mx_driving that the step must call>" SCRIPT [ARGUMENT ...]
"""

import inspect
import multiprocessing
import runpy
import sys
from pathlib import Path
from unittest.mock import patch

import torch
from step_checks import StepWatch, check_prediction
from torch.nn.modules.module import register_module_forward_pre_hook
from torch.optim.optimizer import register_optimizer_step_post_hook


def check_validation(model, inputs, found):
    if model.training:
        return
    if isinstance(found, tuple):  # OpenPCDet's samples, and their recall
        boxes, scores = found[0][0]["pred_boxes"], found[0][0]["pred_scores"]
    else:
        instances = found[0].pred_instances_3d
        boxes, scores = instances.bboxes_3d.tensor, instances.scores_3d
    check_prediction(boxes, scores)
    print(f"A prediction passed, with {len(boxes)} boxes")


class FirstStep:
    """From the first call of a module with weights, which is the model, to the optimiser's step."""

    def __init__(self, ops):
        self._ops, self._called = ops, set()
        self._starting = register_module_forward_pre_hook(self._start)
        self._ending = register_optimizer_step_post_hook(self._end)
        tensor = torch.Tensor
        self._backward = patch.object(
            tensor, "backward", autospec=True, side_effect=tensor.backward
        )

    def _start(self, model, inputs):
        if list(model.parameters()):
            self._starting.remove()
            self._watch = StepWatch(model)
            model.module.register_forward_hook(check_validation)
            self._backward_calls = self._backward.start()
            sys.setprofile(self._note)  # unlike a wrapper, this leaves the ops as they are

    def _note(self, frame, event, argument):
        if event == "call":
            is_layer = frame.f_code.co_name == "forward"
            self._called.add(type(frame.f_locals.get("self")) if is_layer else frame.f_code)

    def _end(self, optimizer, arguments, keywords):
        sys.setprofile(None)
        self._ending.remove()
        self._backward.stop()
        for name in self._ops:
            op = inspect.unwrap(getattr(sys.modules["mx_driving"], name))
            assert getattr(op, "__code__", op) in self._called, f"the step did not call {name}"
        loss = self._backward_calls.call_args.args[0].detach()
        self._watch.check(loss)
        print(f"The first step passed, with a loss of {loss:.3f}")


ops, *sys.argv = sys.argv[1:]
FirstStep(ops.split())
torch.manual_seed(0)
multiprocessing.set_start_method("fork")  # CenterPoint would spawn twelve workers for each split
sys.path[0] = str(Path(sys.argv[0]).resolve().parent)
runpy.run_path(sys.argv[0], run_name="__main__")
