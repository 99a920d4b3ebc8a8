"""What mmdet3d, and mmdet and mmengine under it, need beyond mmcv's ops."""

import sys
from collections.abc import Callable
from copy import copy
from functools import wraps
from typing import Any

from torch import Tensor

from ..calls import checkpoints, kitti_metric, numpy_aliases, places, voxels
from ..hooks import Adapter
from ..libraries import MMDET3D_DSVT_BINARY, MMDET3D_METRIC_KERNELS


def _as_on_cuda(forward: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Off CUDA, mmdet's focal loss one-hots the labels, which fails on ImVoxelNet's -1."""
    kernel_form = sys.modules[forward.__module__].sigmoid_focal_loss

    @wraps(forward)
    def loss(
        self: Any,
        pred: Tensor,
        target: Tensor,
        weight: Tensor | None = None,
        avg_factor: Any = None,
        reduction_override: str | None = None,
    ) -> Tensor:
        if self.activated or pred.dim() == target.dim():
            return forward(self, pred, target, weight, avg_factor, reduction_override)
        settings = self.gamma, self.alpha, reduction_override or self.reduction
        result: Tensor = self.loss_weight * kernel_form(pred, target, weight, *settings, avg_factor)
        return result

    return loss


def _with_logs_allowed(load: Callable[..., Any]) -> Callable[..., Any]:
    """mmengine stores its log buffers, and pickles their statistics as calls to `getattr`."""
    from mmengine.logging import HistoryBuffer

    def statistic(owner: object, name: str) -> Any:
        if owner is not HistoryBuffer or name not in ("min", "max", "mean", "current"):
            raise checkpoints.refusal(f"the attribute {name!r} of {owner!r}")
        return getattr(HistoryBuffer, name)

    buffer = f"{HistoryBuffer.__module__}.HistoryBuffer"
    return checkpoints.allowing({buffer: HistoryBuffer, "builtins.getattr": statistic})(load)


def _with_old_offset_keys(load: Callable[..., None]) -> Callable[..., None]:
    """Early checkpoints have `conv2_offset` where a deformable layer now has `conv2.conv_offset`.

    mmcv's layers would rename these keys, but the loader shows a layer only those under its name.
    """
    from mmengine.model import is_model_wrapper

    @wraps(load)
    def load_renamed(module: Any, state_dict: Any, *arguments: Any, **keywords: Any) -> None:
        layers = dict((module.module if is_model_wrapper(module) else module).named_modules())
        renamed = copy(state_dict)  # with its `_metadata`
        for key in state_dict:
            layer, found, parameter = key.rpartition("_offset.")
            if found and f"{layer}.conv_offset" in layers and f"{layer}_offset" not in layers:
                renamed.setdefault(f"{layer}.conv_offset.{parameter}", renamed.pop(key))
        load(module, renamed, *arguments, **keywords)

    return load_renamed


def _unless_patched(register: Callable[[], bool]) -> Callable[[], bool]:
    """DrivingSDK's patcher puts its sparse layers in mmcv's place, and counts on finding no spconv.

    mmdet3d would find ours and use it instead, which has other initial weights and checkpoints.
    False tells it that there is none.
    """

    @wraps(register)
    def register_spconv() -> bool:
        sdk, ops = sys.modules.get("mx_driving"), sys.modules.get("mmcv.ops")
        return False if sdk and ops and ops.SubMConv3d is sdk.SubMConv3d else register()

    return register_spconv


def _copy_output(layer: object, inputs: object, output: Tensor) -> Tensor:
    return output.clone()


def _with_relu_output_kept(initialise: Callable[..., None]) -> Callable[..., None]:
    """H3DNet's head adds in place to a ReLU's output, which torch needs for the gradient."""

    @wraps(initialise)
    def initialise_head(self: Any, *arguments: Any, **keywords: Any) -> None:
        initialise(self, *arguments, **keywords)
        self.bbox_pred[0].register_forward_hook(_copy_output)

    return initialise_head


ADAPTER = Adapter(
    stand_ins={MMDET3D_DSVT_BINARY: {"forward": places.fill_places}},
    replaced={
        MMDET3D_METRIC_KERNELS: kitti_metric.MODULE,
        "mmdet3d.models.data_preprocessors.voxelize": {
            "dynamic_scatter_3d": voxels.dynamic_scatter,
            "DynamicScatter3D.forward": voxels.scatter_layer_forward,
        },
    },
    wrapped={
        "mmdet3d.models.roi_heads.bbox_heads.h3d_bbox_head": {
            "H3DBboxHead.__init__": _with_relu_output_kept,
        },
        "mmdet.models.losses.focal_loss": {"FocalLoss.forward": _as_on_cuda},
        r"mmdet3d\..+\.write_spconv2": {"register_spconv2": _unless_patched},
        "mmengine.runner.checkpoint": {
            "CheckpointLoader.load_checkpoint": _with_logs_allowed,
            "load_state_dict": _with_old_offset_keys,
        },
    },
    edits={"mmdet3d": numpy_aliases.restore},
)
