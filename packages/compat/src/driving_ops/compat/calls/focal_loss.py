"""Focal losses in plain PyTorch. mmdet asks the binary for the sigmoid one on an accelerator."""

import torch
from torch import Tensor
from torch.nn import functional

from .checks import require_indices
from .gradients import gradients
from .precision import at_least_float32


def _check(input: Tensor, target: Tensor, reduction: str) -> None:
    if reduction not in ("none", "mean", "sum"):
        raise ValueError(f"reduction must be 'none', 'mean' or 'sum', got {reduction!r}")
    if input.dim() != 2 or target.shape != input.shape[:1]:
        shapes = f"{list(input.shape)} and {list(target.shape)}"
        raise ValueError(f"input must be [N, C] and target [N], got {shapes}")


def _reduced(loss: Tensor, input: Tensor, reduction: str) -> Tensor:
    if reduction != "none":
        loss = loss.sum() / (max(len(input), 1) if reduction == "mean" else 1)
    return loss.to(input.dtype)


def sigmoid_focal_loss(
    input: Tensor,
    target: Tensor,
    gamma: float = 2.0,
    alpha: float = 0.25,
    weight: Tensor | None = None,
    reduction: str = "mean",
) -> Tensor:
    """For logits [N, C] and classes [N], where class C is the background."""
    _check(input, target, reduction)
    logits = at_least_float32(input)
    positive = target[:, None] == torch.arange(input.shape[1], device=input.device)
    margin = torch.where(positive, logits, -logits)
    # A power of the probability itself would have no finite gradient where that rounds to zero.
    focus = torch.exp(gamma * functional.logsigmoid(-margin))
    loss = -focus * functional.logsigmoid(margin)
    loss = torch.where(positive, alpha * loss, (1 - alpha) * loss)
    if weight is not None and weight.numel():  # the binaries get an empty tensor for none
        # The background has no weight of its own, and counts once.
        loss = loss * functional.pad(weight.detach(), (0, 1), value=1)[target, None]
    return _reduced(loss, input, reduction)


def softmax_focal_loss(
    input: Tensor,
    target: Tensor,
    gamma: float = 2.0,
    alpha: float = 0.25,
    weight: Tensor | None = None,
    reduction: str = "mean",
) -> Tensor:
    """For logits [N, C] and classes [N]. A negative class has no loss, but counts in the mean."""
    _check(input, target, reduction)
    classes, is_ignored = target.clamp(min=0), target < 0
    require_indices("target", classes, input.shape[1])
    logits = at_least_float32(input).masked_fill(is_ignored[:, None], 0)
    log_hit = logits.log_softmax(1).gather(1, classes[:, None].long())[:, 0]
    # At zero, a power below one would have no finite gradient.
    miss = (-log_hit.expm1()).clamp(min=torch.finfo(logits.dtype).tiny)
    loss = -alpha * miss**gamma * log_hit
    if weight is not None:
        if weight.shape != input.shape[1:]:
            raise ValueError(f"weight must be [{input.shape[1]}], got {list(weight.shape)}")
        loss = loss * weight.detach()[classes]
    return _reduced(loss.masked_fill(is_ignored, 0), input, reduction)


def fill_loss(
    input: Tensor, target: Tensor, weight: Tensor, out: Tensor, gamma: float, alpha: float
) -> None:
    out.copy_(sigmoid_focal_loss(input, target, gamma, alpha, weight, "none"))


def fill_gradient(
    input: Tensor, target: Tensor, weight: Tensor, out: Tensor, gamma: float, alpha: float
) -> None:
    def total(logits: Tensor) -> Tensor:
        return sigmoid_focal_loss(logits, target, gamma, alpha, weight, "sum")

    out.copy_(gradients(total, input.new_ones(()), input)[0])
