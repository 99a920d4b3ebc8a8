"""Small random scenes whose results are the same on every device."""

import torch

from driving_ops.roiaware_pool3d.box_reference import place


def random_boxes(count):
    """Overlapping boxes around the origin, at any yaw."""
    low = torch.tensor([-1.5, -1.5, -1.2, 1.5, 1, 1, -7])
    high = torch.tensor([1.5, 1.5, 0, 4, 3, 2.5, 7])
    return low + torch.rand(count, 7) * (high - low)


def random_points(count):
    return torch.randn(count, 3) * torch.tensor([1.3, 1.3, 0.6])


def clear_of_borders(boxes, points, out_size=(1, 1, 1)):
    """`points`, with those within rounding of a face or a cell border moved far away.

    Sines differ between devices, so such a point may fall on either side.
    """
    cells = torch.tensor(out_size[:2])
    cell_size = boxes[:, None, 3:5].float() / cells
    position = place(boxes, points, "bottom")[1][..., :2] / cell_size
    nearby = ((position > -1) & (position < cells + 1)).all(2)
    on_border = ((position - position.round()).abs() * cell_size < 1e-5).any(2)
    return torch.where((nearby & on_border).any(0)[:, None], 1e4, points)


def scene(rois, points, channels, out_size, dtype=torch.float32):
    """`(rois, pts, pts_feature)`; the features want a gradient."""
    boxes = random_boxes(rois)
    pts = clear_of_borders(boxes, random_points(points), out_size)
    return boxes, pts, torch.randn(points, channels).to(dtype).requires_grad_()


def clouds_with_boxes(batches, points, boxes, channels):
    """`(points, point_features, boxes)`; the first two want a gradient."""
    scenes = [scene(boxes, points, channels, (1, 1, 1)) for _ in range(batches)]
    rois, clouds, features = (torch.stack(part).detach() for part in zip(*scenes, strict=True))
    return clouds.requires_grad_(), features.requires_grad_(), rois
