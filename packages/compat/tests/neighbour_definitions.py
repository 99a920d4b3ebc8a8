"""OpenPCDet's voxel query and vector pooling, one centre at a time as its kernels work."""

import math
from itertools import product

import torch


def voxel_query(ranges, radius, nsample, xyz, new_xyz, new_coords, table):
    rows, empty = torch.zeros(len(new_xyz), nsample, dtype=torch.int32), []
    for out, centre, (sample, *cell) in zip(rows, new_xyz, new_coords.tolist(), strict=True):
        spans = zip(cell, ranges, table.shape[1:], strict=True)
        window = product(*(range(max(at - by, 0), min(at + by + 1, end)) for at, by, end in spans))
        points = [int(table[(sample, *voxel)]) for voxel in window]
        near = [k for k in points if k >= 0 and math.dist(xyz[k], centre) <= radius]
        out[:] = torch.tensor((near + (near or [0])[:1] * nsample)[:nsample])
        empty.append(not near)
    return rows, torch.tensor(empty, dtype=torch.bool)


def neighbours(xyz, counts, centres, centre_counts, reach, ball):
    """Each centre's, in the order of their rows."""
    cloud_of_point = torch.repeat_interleave(counts)
    for centre, cloud in zip(centres, torch.repeat_interleave(centre_counts), strict=True):
        lengths = (xyz.double() - centre).norm(2 if ball else math.inf, dim=1)
        yield ((lengths <= reach) & (cloud_of_point == cloud)).nonzero()[:, 0].tolist()


def three_nn(xyz, counts, centres, cells, centre_counts, reach, nsample, ball, _, __, multiplier):
    distances, rows = torch.full(cells.shape, math.inf), torch.full(cells.shape, -1).int()
    total = 0
    found = neighbours(xyz, counts, centres, centre_counts, reach * multiplier, ball)
    for centre, near in enumerate(found):
        taken = near[: nsample if nsample > 0 else None][:1000]
        total += len(taken)
        for cell, place in enumerate(cells[centre].tolist() if taken else []):
            best = sorted((math.dist(xyz[k].tolist(), place), k) for k in taken)
            for slot, pick in enumerate((best + best[:1] * 2)[:3]):
                distances[centre, cell, slot], rows[centre, cell, slot] = pick
    return distances, rows, torch.tensor(-(-total // max(len(centres), 1)))


def vector_pool(xyz, counts, features, centres, centre_counts, *settings):
    *grid, reach, width, use_xyz, _, nsample, ball, first_only = settings
    shares = torch.zeros(len(centres), *grid, len(xyz))
    for centre, near in enumerate(neighbours(xyz, counts, centres, centre_counts, reach, ball)):
        for k in near:
            fractions = ((xyz[k] - centres[centre]).double() / reach + 1) / 2
            cell = [min(int(f * side), side - 1) for f, side in zip(fractions, grid, strict=True)]
            is_full = shares[centre].sum() == nsample or (
                first_only and shares[(centre, *cell)].any()
            )
            shares[(centre, *cell, k)] = not is_full
    shares = shares.flatten(1, 3)
    sizes = shares.sum(2)
    shares = shares / sizes.clamp_min(1)[..., None]
    folds = features.split(width, 1)
    pooled = shares @ (folds[-1] if first_only else sum(folds))
    offsets = (shares @ (xyz - centres[:, None])) * use_xyz
    mean = torch.tensor([-(-int(sizes.sum()) // max(len(centres), 1))]).int()
    return pooled.flatten(1), offsets.flatten(1), mean, sizes.int()
