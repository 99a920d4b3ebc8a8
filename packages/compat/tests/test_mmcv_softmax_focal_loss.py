"""mmcv's softmax focal loss, against what its CUDA kernel would give."""

import pytest
import torch
from inputs import features, given
from mmcv import ops


def definition(logits, target, gamma, alpha, weight, reduction):
    losses = 0 * logits.double().sum(1)
    for row, label in enumerate(target.tolist()):
        if label >= 0:
            hit = logits[row].double().softmax(0)[label]
            scale = alpha * (1 if weight is None else weight[label])
            losses[row] = -scale * (1 - hit) ** gamma * hit.log()
    total = losses.sum()
    reduced = {"none": losses, "sum": total, "mean": total / max(len(target), 1)}[reduction]
    return reduced.to(logits.dtype)


@pytest.mark.parametrize("reduction", ["none", "mean", "sum"])
@pytest.mark.parametrize("weight", [None, torch.tensor([0.5, 1, 3])], ids=["plain", "weighted"])
def test_the_call_and_its_function(agree, some, reduction, weight):
    arguments = features(some(9), 3), torch.arange(some(9)) % 4 - 1, 1.5, 0.3, weight, reduction
    agree(ops.softmax_focal_loss, definition, *arguments)
    agree(ops.focal_loss.SoftmaxFocalLossFunction.apply, definition, *arguments)


@pytest.mark.parametrize("dtype", [torch.float, torch.half, torch.bfloat16])
def test_the_layer(agree, dtype):
    logits, target = torch.randn(3, 9).to(dtype).T.requires_grad_(), torch.arange(9).int() % 3
    expected = given(definition, 2, 0.25, None, "mean")
    agree(ops.SoftmaxFocalLoss(2, 0.25), expected, logits, target, atol=1e-4)


def test_extreme_logits_have_a_finite_gradient(backend):
    logits = torch.tensor([[200, -torch.inf], [-200, 200], [torch.nan, 0]], requires_grad=True)
    logits, target = backend.put(logits, torch.tensor([0, 0, -1]))
    loss = ops.softmax_focal_loss(logits, target, 0.5, 0.25, None, "sum")
    loss.backward()
    assert loss.item() == 100
    torch.testing.assert_close(logits.grad.cpu(), torch.tensor([[0, 0], [-0.25, 0.25], [0, 0]]))


def test_bad_input():
    with pytest.raises(IndexError, match="target must be below 3, got 3"):
        ops.softmax_focal_loss(torch.ones(2, 3), torch.tensor([3, 0]))
    with pytest.raises(ValueError, match=r"weight must be \[3\], got \[4\]"):
        ops.softmax_focal_loss(torch.ones(2, 3), torch.tensor([2, 0]), weight=torch.ones(4))
