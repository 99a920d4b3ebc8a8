"""Greedy suppression over the whole matrix of IoUs."""

import numpy as np

from driving_ops.box_iou import bev_iou


def greedy_over_our_iou(backend, boxes, scores, threshold, groups):
    """What must be kept to the last bit, at sizes for which the reference is too slow."""
    order = scores.argsort(descending=True, stable=True)
    removes = (bev_iou(*backend.put(boxes[order], boxes[order])) > threshold).cpu()
    removes = (removes & (groups[order, None] == groups[order])).numpy()
    is_removed, found = np.zeros(len(order), bool), []
    for rank, index in enumerate(order.tolist()):
        if not is_removed[rank]:
            found.append(index)
            is_removed |= removes[rank]
    return found
