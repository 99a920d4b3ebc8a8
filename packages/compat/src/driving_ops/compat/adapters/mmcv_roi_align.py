"""mmcv's RoIAlign on torchvision's, for where there is no binary.

A compiled mmcv keeps its own: that has kernels for every device and for max pooling, and on CUDA
both add their gradients with float atomics.
"""

from typing import Any

from torch import Tensor

from ..calls.checks import require_indices, require_tensors
from ..calls.gradients import gradients
from ..calls.precision import at_least_float32

_AVERAGE = 1


def _pooled(
    input: Tensor,
    rois: Tensor,
    aligned_height: int,
    aligned_width: int,
    spatial_scale: float,
    sampling_ratio: int,
    pool_mode: int,
    aligned: bool,
) -> Tensor:
    if pool_mode != _AVERAGE:
        raise NotImplementedError(
            "pool_mode must be 'avg', as torchvision's roi_align has no other, got 'max'. "
            "That needs a compiled mmcv in place of mmcv-lite"
        )
    from torchvision.ops import roi_align

    maps = at_least_float32(input)  # torchvision computes the coordinates in the maps' dtype
    settings = (int(aligned_height), int(aligned_width)), float(spatial_scale), int(sampling_ratio)
    pooled: Tensor = roi_align(maps, rois.to(maps.dtype), *settings, bool(aligned))
    return pooled


def _require_readable(input: Tensor, rois: Tensor, aligned: bool) -> None:
    """torchvision checks none of this, and would read outside the maps."""
    require_tensors(input=input, rois=rois)
    if input.ndim != 4 or (len(rois) and 0 in input.shape[2:]):
        raise ValueError(f"input must be [N, C, H, W] and have pixels, got {list(input.shape)}")
    if rois.is_cpu:  # as in mmcv, which lets an accelerator sample such boxes
        is_bad = ~rois.isfinite() | ((rois[:, 3:] < rois[:, 1:3]).any(1, True) & bool(aligned))
        if is_bad.any():
            first = rois[is_bad.any(1)][0].tolist()
            raise ValueError(f"rois must be finite and, if aligned, not reversed, got {first}")
    require_indices("the first column of rois", rois[:, 0].long(), len(input))


def roi_align_forward(
    input: Tensor, rois: Tensor, output: Tensor, argmax_y: Tensor, argmax_x: Tensor, **settings: Any
) -> None:
    _require_readable(input, rois, settings["aligned"])
    output.copy_(_pooled(input, rois, **settings))


def roi_align_backward(
    grad_output: Tensor,
    rois: Tensor,
    argmax_y: Tensor,
    argmax_x: Tensor,
    grad_input: Tensor,
    **settings: Any,
) -> None:
    """Pooling is linear, so any maps of the right shape give its gradient."""
    grad, rois = at_least_float32(grad_output), rois.detach()
    grad_input.copy_(gradients(lambda maps: _pooled(maps, rois, **settings), grad, grad_input)[0])


BINARY_STAND_INS: dict[str, object] = {
    "roi_align_forward": roi_align_forward,
    "roi_align_backward": roi_align_backward,
}
