"""What a training step and a prediction must show, whichever library the model is from."""

from functools import partial

import torch

_OFFSET_LAYERS = ("conv_offset", "sampling_offsets")


def override(settings, **changes):
    """Replaces the value, or applies the function, for every key of these names at any depth."""
    for key, value in settings.items() if isinstance(settings, dict) else enumerate(settings):
        if key in changes:
            settings[key] = changes[key](value) if callable(changes[key]) else changes[key]
        elif isinstance(value, dict | list | tuple):
            override(value, **changes)


def refuse_downloads(event, arguments):
    """For `sys.addaudithook`."""
    assert event != "urllib.Request", f"the run asks for {arguments[0]}"


def offset_layers(model):
    return [layer for name, layer in model.named_modules() if name.endswith(_OFFSET_LAYERS)]


def sparse_layers(model):
    return [layer for layer in model.modules() if type(layer).__name__.startswith("SubMConv")]


class StepWatch:
    """Make one once the weights are initialised, take a step, and call `check` with its loss.

    The loss must reach the first weight that trains, the first sparse layer, every layer that
    predicts offsets and the first weight of each of `parts`. Gradients are noted as they arrive,
    since a library's own loop clears them.
    """

    def __init__(self, model, *parts):
        self._names = {weight: name for name, weight in model.named_parameters()}
        layers = [model, *sparse_layers(model)[:1], *offset_layers(model), *parts]
        firsts = [next(p for p in layer.parameters() if p.requires_grad) for layer in layers]
        self._before = {weight: weight.detach().clone() for weight in firsts}
        self._largest_gradient = {}
        for weight in filter(lambda weight: weight.requires_grad, self._names):
            weight.register_hook(partial(self._note, weight))

    def _note(self, weight, gradient):
        self._largest_gradient[weight] = gradient.detach().abs().max()

    def check(self, loss):
        assert torch.as_tensor(loss).isfinite().all(), f"the loss is {loss}"
        for weight, largest in self._largest_gradient.items():
            assert largest.isfinite(), f"{self._names[weight]} got a gradient of {largest}"
            assert weight.isfinite().all(), f"{self._names[weight]} is no longer finite"
        for weight, before in self._before.items():
            assert self._largest_gradient.get(weight), f"{self._names[weight]} got no gradient"
            assert not weight.equal(before), f"{self._names[weight]} did not change"


def check_prediction(found, scores):
    """`found` has a row for each box, or a label for each point. Both may be NumPy arrays."""
    assert len(found) == len(scores) > 0, f"{len(found)} predictions with {len(scores)} scores"
    assert torch.as_tensor(found).isfinite().all(), "a prediction is not finite"
    assert torch.as_tensor(scores).isfinite().all(), "a score is not finite"
