"""What the tests of whole models share. Each has its stock config, and random weights.

To save time, grids are cropped to 25.6 m square and second stages take 16 proposals. Score
thresholds are zero, so that suppression has boxes to work on.
"""

import torch


def cropped(bounds):
    return [0, -12.8, bounds[2], 25.6, 12.8, bounds[5]]


def override(settings, **changes):
    """Replaces the value, or applies the function, for every key of these names at any depth."""
    for key, value in settings.items() if isinstance(settings, dict) else enumerate(settings):
        if key in changes:
            settings[key] = changes[key](value) if callable(changes[key]) else changes[key]
        elif isinstance(value, dict | list):
            override(value, **changes)


def take_step(model, loss):
    """Checks that the loss reaches the first layer and the first sparse one, and updates."""
    loss.backward()
    gradients = [p.grad for p in model.parameters() if p.grad is not None]
    assert loss.isfinite()
    assert all(gradient.isfinite().all() for gradient in gradients)
    assert next(p for p in model.parameters() if p.requires_grad).grad.any()
    sparse = [layer for layer in model.modules() if type(layer).__name__ == "SubMConv3d"]
    assert not sparse or sparse[0].weight.grad.any()
    torch.optim.SGD(model.parameters(), lr=1e-4).step()


def check_prediction(boxes, scores):
    assert len(boxes) == len(scores) > 0
    assert boxes.isfinite().all()
    assert scores.isfinite().all()
