"""Builds and runs the models of mmdet3d and mmdet."""

import torch
from detectors import take_step
from mmengine.registry import MODELS, init_default_scope


def build(config):
    init_default_scope(config.default_scope)
    return MODELS.build(config.model)


def train_and_predict(model, batch, deformable=False):
    """With `deformable`, the loss must also reach every layer that predicts offsets."""
    names = ("conv_offset", "sampling_offsets")
    offsets = [layer for name, layer in model.named_modules() if name.endswith(names)]
    assert bool(offsets) == deformable
    for layer in offsets:
        torch.nn.init.normal_(layer.weight, std=0.01)  # from zero, which would deform nothing
    losses = model(**model.data_preprocessor(batch(), training=True), mode="loss")
    take_step(model, model.parse_losses(losses)[0])
    assert all(layer.weight.grad.any() for layer in offsets)
    with torch.no_grad():
        return model.eval().test_step(batch())
