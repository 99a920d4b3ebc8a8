"""Grouping in standard ONNX operators."""

from torch import Tensor


def group_points(features: Tensor, indices: Tensor) -> Tensor:
    batches, channels = features.shape[0], features.shape[1]
    slots = indices.long().flatten(1).unsqueeze(1).expand(-1, channels, -1)
    return features.gather(2, slots).reshape(batches, channels, indices.shape[1], indices.shape[2])
