"""The fastest forms found in plain PyTorch and in other libraries. Finite, non-empty input only."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

# Distances are taken for about this many pairs at a time, which keeps them in the CPU's cache.
_CPU_PAIRS = 2**20
_DEVICE_PAIRS = 2**26


def gather(features: Tensor, indices: Tensor) -> Tensor:
    slots = indices.long().flatten(1)[:, None].expand(-1, features.shape[1], -1)
    return features.gather(2, slots).view(*features.shape[:2], *indices.shape[1:])


def stacked_index_select(
    features: Tensor, indices: Tensor, sizes: Tensor, groups: Tensor
) -> Tensor:
    starts = (sizes.cumsum(0) - sizes).repeat_interleave(groups, output_size=len(indices))
    rows = features.index_select(0, (indices + starts[:, None]).flatten())
    return rows.view(*indices.shape, -1).mT.contiguous()


def interpolate_by_gather(features: Tensor, indices: Tensor, weight: Tensor) -> Tensor:
    return (gather(features, indices) * weight[:, None]).sum(3)


def interpolate_by_bag(features: Tensor, indices: Tensor, weight: Tensor) -> Tensor:
    batches, channels, points = features.shape
    starts = torch.arange(batches, device=indices.device)[:, None, None] * points
    rows = torch.nn.functional.embedding_bag(
        (indices + starts).view(-1, 3),
        features.mT.reshape(-1, channels),
        mode="sum",
        per_sample_weights=weight.view(-1, 3),
    )
    return rows.view(batches, -1, channels).mT.contiguous()


def _squared_distances(planes: Tensor, centres: Tensor) -> Tensor:
    """`[..., 3, N]` points and `[..., 3]` centres give `[..., N]`."""
    total = (planes[..., 0, :] - centres[..., 0:1]).square_()
    for axis in (1, 2):
        total += (planes[..., axis, :] - centres[..., axis : axis + 1]).square_()
    return total


def _distance_blocks(xyz: Tensor, center_xyz: Tensor) -> Iterator[Tensor]:
    rows = max((_CPU_PAIRS if xyz.is_cpu else _DEVICE_PAIRS) // xyz.shape[1], 1)
    for planes, centres in zip(xyz.mT.contiguous(), center_xyz, strict=True):
        for block in centres.split(rows):
            yield _squared_distances(planes, block)


# The compiler would unroll thousands of picks; it gets the distances alone.
@torch.compiler.disable(recursive=False)  # type: ignore[untyped-decorator]
def sample_all_points(xyz: Tensor, count: int) -> Tensor:
    planes, batch = xyz.mT.contiguous(), torch.arange(len(xyz), device=xyz.device)
    picks = batch.new_zeros(count, len(xyz))
    nearest = torch.full_like(planes[:, 0], torch.inf)
    for step in range(1, count):
        nearest.clamp_(max=_squared_distances(planes, xyz[batch, picks[step - 1]]))
        picks[step] = nearest.argmax(1)
    return picks.T.int().contiguous()


@torch.compiler.disable(recursive=False)  # type: ignore[untyped-decorator]
def sample_by_rows(distances: Tensor, count: int) -> Tensor:
    batch = torch.arange(len(distances), device=distances.device)
    picks, nearest = batch.new_zeros(count, len(batch)), torch.full_like(distances[:, 0], torch.inf)
    for step in range(1, count):
        picks[step] = nearest.clamp_(max=distances[batch, picks[step - 1]]).argmax(1)
    return picks.T.int().contiguous()


def ball_all_pairs(radius: float, count: int, xyz: Tensor, center_xyz: Tensor) -> Tensor:
    limit, blocks = xyz.new_full((), radius).square(), []
    wanted = torch.arange(1, count + 1, dtype=torch.int32, device=xyz.device)
    for distances in _distance_blocks(xyz, center_xyz):
        seen = (distances < limit).cumsum(1, dtype=torch.int32)
        blocks.append(torch.searchsorted(seen, wanted.repeat(len(seen), 1), out_int32=True))
    found = torch.cat(blocks).view(len(xyz), -1, count)
    first = torch.where(found[..., :1] < xyz.shape[1], found[..., :1], 0)
    return torch.where(found < xyz.shape[1], found, first)


def stacked_ball_all_pairs(
    radius: float, count: int, xyz: Tensor, center_xyz: Tensor, sizes: Tensor, centres: Tensor
) -> Tensor:
    """No ball may be empty."""
    clouds = zip(xyz.split(sizes.tolist()), center_xyz.split(centres.tolist()), strict=True)
    return torch.cat([ball_all_pairs(radius, count, a[None], b[None])[0] for a, b in clouds])


def knn_all_pairs(k: int, xyz: Tensor, center_xyz: Tensor) -> Tensor:
    index, blocks = torch.arange(xyz.shape[1], device=xyz.device), []
    for distances in _distance_blocks(xyz, center_xyz):
        # With the index in a key's low bits, ties go to the lowest.
        keys = torch.add(index, distances.view(torch.int32), alpha=2**32)
        blocks.append(keys.topk(k, largest=False).indices)
    return torch.cat(blocks).view(len(xyz), -1, k).mT.int().contiguous()


def three_nn_all_pairs(target: Tensor, source: Tensor) -> tuple[Tensor, Tensor]:
    indices = knn_all_pairs(3, source, target).mT.contiguous()
    return (gather(source.mT, indices) - target.mT[..., None]).square_().sum(1).sqrt_(), indices


def query_and_group(
    radius: float, count: int, xyz: Tensor, center_xyz: Tensor, features: Tensor
) -> Tensor:
    indices = ball_all_pairs(radius, count, xyz, center_xyz)
    result = gather(torch.cat([xyz.mT, features], 1), indices)
    result[:, :3] -= center_xyz.mT[..., None]
    return result


def fpsample_buckets(xyz: Tensor, count: int) -> list[Any]:
    from fpsample import bucket_fps_kdline_sampling

    return [bucket_fps_kdline_sampling(cloud, count, h=7, start_idx=0) for cloud in xyz.numpy()]


def _scipy_trees(xyz: Tensor, center_xyz: Tensor) -> Iterator[tuple[Any, Any]]:
    from scipy.spatial import cKDTree

    for cloud, centres in zip(xyz.numpy(), center_xyz.numpy(), strict=True):
        yield cKDTree(cloud, balanced_tree=False), centres


def scipy_ball(radius: float, xyz: Tensor, center_xyz: Tensor) -> list[Any]:
    threads = torch.get_num_threads()
    return [
        tree.query_ball_point(centres, radius, workers=threads, return_sorted=False)
        for tree, centres in _scipy_trees(xyz, center_xyz)
    ]


def scipy_knn(k: int, xyz: Tensor, center_xyz: Tensor) -> list[Any]:
    threads = torch.get_num_threads()
    return [
        tree.query(centres, k, workers=threads) for tree, centres in _scipy_trees(xyz, center_xyz)
    ]
