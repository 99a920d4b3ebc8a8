"""What the other libraries' kernels compute, stated from their sources without any of our code."""

import math

import numpy as np
import torch
from shapely import Polygon

BEV = [0, 1, 3, 4, 6]


def polygon(x, y, length, width, yaw):
    """The length lies along (cos yaw, sin yaw)."""
    along, across = (
        np.array([math.cos(yaw), math.sin(yaw)]),
        np.array([-math.sin(yaw), math.cos(yaw)]),
    )
    signs = ((1, 1), (-1, 1), (-1, -1), (1, -1))
    return Polygon([(x, y) + (a * length * along + b * width * across) / 2 for a, b in signs])


def ratio(shared, size_a, size_b, mode):
    return shared / {"overlap": 1, "iof": size_a, "iou": size_a + size_b - shared}[mode]


def bev_pair(a, b, mode="iou", turn=1.0):
    """For lists (x, y, length, width, angle), where the yaw is `turn` times the angle."""
    p, q = polygon(*a[:4], turn * a[4]), polygon(*b[:4], turn * b[4])
    return ratio(p.intersection(q).area, p.area, q.area, mode)


def ground_pair(a, b, mode="iou"):
    return bev_pair([a[i] for i in BEV], [b[i] for i in BEV], mode)


def upright_pair(a, b):
    return ground_pair([*a[:6], 0], [*b[:6], 0])


def corner_pair(a, b, mode="iou", turn=1.0, offset=0):
    """For lists (x1, y1, x2, y2), with or without an angle."""

    def centred(x1, y1, x2, y2, angle=0):
        return [(x1 + x2) / 2, (y1 + y2) / 2, x2 - x1 + offset, y2 - y1 + offset, angle]

    return bev_pair(centred(*a), centred(*b), mode, turn)


def volume_pair(a, b):
    """The IoU of boxes with z at the centre."""
    height = min(a[2] + a[5] / 2, b[2] + b[5] / 2) - max(a[2] - a[5] / 2, b[2] - b[5] / 2)
    shared = ground_pair(a, b, "overlap") * max(height, 0)
    return ratio(shared, math.prod(a[3:6]), math.prod(b[3:6]), "iou")


def pairwise(pair, **options):
    def matrix(a, b):
        rows = [[pair(p, q, **options) for q in b.tolist()] for p in a.tolist()]
        return torch.tensor(rows, dtype=a.dtype).view(len(a), len(b))

    return matrix


def aligned(pair, **options):
    def values(a, b):
        rows = zip(a.flatten(0, -2).tolist(), b.flatten(0, -2).tolist(), strict=True)
        return torch.tensor([pair(p, q, **options) for p, q in rows], dtype=a.dtype).view(
            a.shape[:-1]
        )

    return values


def differentiable(pair):
    """`aligned(pair)`, with the gradient of central differences."""
    value = aligned(pair)

    def values(a, b):
        both = torch.cat([a, b], -1).double()
        at = both.detach()
        slopes = [
            (value(*(at + step).chunk(2, -1)) - value(*(at - step).chunk(2, -1))) / 2e-6
            for step in 1e-6 * torch.eye(at.shape[-1], dtype=torch.float64)
        ]
        change = ((both - at) * torch.stack(slopes, -1)).sum(-1)
        return (value(*at.chunk(2, -1)) + change).to(a.dtype)

    return values


def greedy(pair, threshold, **options):
    def kept_indices(boxes, scores):
        rows, kept = boxes.tolist(), []
        for index in scores.argsort(descending=True).tolist():
            if all(pair(rows[best], rows[index], **options) <= threshold for best in kept):
                kept.append(index)
        assert not rows or 1 < len(kept) < len(rows), "the sample shows nothing"
        return torch.tensor(kept, dtype=torch.long)

    return kept_indices


def local(points, boxes, centred):
    """[..., points, boxes, 3] offsets from each box's centre, along its own axes."""
    boxes = boxes.detach().double()[..., None, :, :]
    x, y, z = (points.detach().double()[..., None, :] - boxes[..., :3]).unbind(-1)
    cos, sin = (-boxes[..., 6]).cos(), (-boxes[..., 6]).sin()
    z = z if centred else z - boxes[..., 5] / 2
    return torch.stack([x * cos - y * sin, x * sin + y * cos, z], -1)


def inside(points, boxes, centred=False, margin=0.0):
    offsets, half = local(points, boxes, centred).abs(), boxes[..., None, :, 3:6].double() / 2
    within_sides = (offsets[..., :2] < half[..., :2] + margin).all(-1)
    return (within_sides & (offsets[..., 2] <= half[..., 2])).int()


def first_box(points, boxes, **rule):
    table, first = inside(points, boxes, **rule), torch.full(points.shape[:2], -1).int()
    for box in reversed(range(boxes.shape[1])):
        first[table[..., box] == 1] = box
    return first


def roi_cells(rois, points, features, size, cap, mode, centred=False, margin=0.0):
    table, offsets = inside(points, rois, centred, margin), local(points, rois, centred)
    members = {}
    for point, roi in table.nonzero().tolist():
        fractions = (offsets[point, roi] / rois[roi, 3:6].detach() + 0.5).tolist()
        cell = [min(max(int(f * n), 0), n - 1) for f, n in zip(fractions, size, strict=True)]
        members.setdefault((roi, *cell), []).append(point)
    pooled = features.new_zeros(len(rois), *size, features.shape[1]) + 0 * features.sum()
    for cell, indices in members.items():
        rows = features[indices[: cap - 1]]  # the table's first slot holds the count
        pooled[cell] = rows.amax(0) if mode == "max" else rows.mean(0)
    return pooled


def roi_points(points, features, boxes, count, **rule):
    table, rows = inside(points, boxes, **rule), torch.cat([points, features], 2).detach()
    pooled = rows.new_zeros(*boxes.shape[:2], count, rows.shape[2])
    for sample, box in np.ndindex(boxes.shape[:2]):
        found = table[sample, :, box].nonzero()[:, 0]
        if len(found):
            pooled[sample, box] = rows[sample, found[torch.arange(count) % len(found)]]
    return pooled, (table.sum(1) == 0).int()


def squared_distances(a, b):
    return (a.detach()[..., None, :] - b.detach()[..., None, :, :]).square().sum(-1)


def sample_by_distances(distances, count):
    picks = torch.zeros(len(distances), count, dtype=torch.int32)
    for table, row in zip(distances, picks, strict=True):
        for step in range(1, count):
            row[step] = table[row[:step]].amin(0).argmax()
    return picks


def sample(xyz, count):
    return sample_by_distances(squared_distances(xyz, xyz), count)


def ball(low, high, count, xyz, centres):
    distances = squared_distances(centres, xyz)
    hits = (distances == 0) | ((distances >= low**2) & (distances < high**2))
    indices = torch.zeros(*centres.shape[:2], count, dtype=torch.int32)
    for centre in np.ndindex(centres.shape[:2]):
        found = hits[centre].nonzero()[:count, 0].tolist() or [0]
        indices[centre] = torch.tensor(found + found[:1] * (count - len(found)))
    return indices


def owners(counts):
    """For each stacked row, its cloud."""
    return torch.arange(len(counts)).repeat_interleave(counts.long())


def starts(counts):
    return counts.cumsum(0) - counts


def stacked_ball(radius, count, xyz, counts, centres, centre_counts):
    indices = torch.zeros(len(centres), count, dtype=torch.int32)
    for row, centre, cloud in zip(indices, centres, owners(centre_counts), strict=True):
        points = xyz[owners(counts) == cloud]
        row[:] = ball(0, radius, count, points[None], centre[None, None])
        if not (squared_distances(centre[None], points) < radius**2).any():
            row[0] = -1
    return indices


def stacked_group(features, counts, indices, index_counts):
    return features[indices + starts(counts)[owners(index_counts), None]].transpose(1, 2)


def nearest(count, xyz, centres):
    squares, indices = squared_distances(centres, xyz).sort(dim=-1, stable=True)
    return squares[..., :count].sqrt(), indices[..., :count].int()


def group(features, indices):
    return torch.stack([rows[:, picks] for rows, picks in zip(features, indices, strict=True)])


def interpolate(features, indices, weight):
    return (group(features, indices) * weight.detach()[:, None]).sum(-1)


def cells(points, size, bounds, order):
    """Each point's cell with its axes in `order`, or -1."""
    size, low, high = (torch.tensor(part).float() for part in (size, bounds[:3], bounds[3:]))
    found = ((points.detach()[:, :3] - low) / size).floor()
    found[((found < 0) | (found >= ((high - low) / size).round())).any(1)] = -1
    return found[:, ["xyz".index(axis) for axis in order]].int()


def voxels(points, size, bounds, max_points, max_voxels, order):
    members = {}
    for index, cell in enumerate(map(tuple, cells(points, size, bounds, order).tolist())):
        if cell[0] >= 0 and (cell in members or len(members) < max_voxels):
            members.setdefault(cell, []).append(index)
    filled = torch.zeros(len(members), max_points, points.shape[1])
    for voxel, indices in zip(filled, members.values(), strict=True):
        voxel[: len(indices)] = points.detach()[indices[:max_points]]
    counts = [min(len(indices), max_points) for indices in members.values()]
    return filled, torch.tensor(list(members)).view(-1, 3).int(), torch.tensor(counts).int()


def scatter(features, coors, reduction):
    """Reduced rows, their sorted cells, each point's row and each row's points."""
    listed = list(map(tuple, coors.tolist()))
    occupied = sorted({cell for cell in listed if min(cell) >= 0})
    rows = torch.tensor([occupied.index(c) if c in occupied else -1 for c in listed]).int()
    reduce = {"max": torch.amax, "mean": torch.mean, "sum": torch.sum}[reduction]
    groups = [features[rows == row] for row in range(len(occupied))]
    reduced = torch.cat([features[:0], *(reduce(members, 0, keepdim=True) for members in groups)])
    occupied = torch.tensor(occupied, dtype=coors.dtype).view(-1, coors.shape[1])
    return reduced, occupied, rows, torch.tensor([len(members) for members in groups]).int()


def bev_sums(features, coords, B, D, H, W):
    """[B, C, D, H, W] for cells given as (h, w, d, b)."""
    h, w, d, b = coords.long().unbind(1)
    empty = features.new_zeros(B, D, H, W, features.shape[1])
    return empty.index_put((b, d, h, w), features, accumulate=True).movedim(4, 1)


def ranked_sums(depth, feat, ranks_depth, ranks_feat, ranks_bev, shape):
    terms = depth.flatten()[ranks_depth.long(), None] * feat.flatten(0, 3)[ranks_feat.long()]
    flat = torch.zeros(shape).flatten(0, 3).index_add(0, ranks_bev.long(), terms.float())
    return flat.view(shape).movedim(4, 1)


def focal_loss(logits, target, gamma, alpha, weight, reduction):
    p = logits.double().sigmoid()
    if_positive = -alpha * (1 - p) ** gamma * p.log()
    if_negative = -(1 - alpha) * p**gamma * (1 - p).log()
    loss = torch.where(target[:, None] == torch.arange(p.shape[1]), if_positive, if_negative)
    if weight is not None:
        of_row = [1 if label == p.shape[1] else weight[label] for label in target.tolist()]
        loss = loss * torch.tensor(of_row)[:, None]
    reduced = {"none": loss, "sum": loss.sum(), "mean": loss.sum() / max(len(p), 1)}
    return reduced[reduction].to(logits.dtype)
