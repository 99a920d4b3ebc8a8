"""`multi_scale_deformable_attn` in plain PyTorch."""

from torch import Tensor

from ..bilinear.reference import level_of, sample


def multi_scale_deformable_attn(
    value: Tensor,
    spatial_shapes: Tensor,
    level_start_index: Tensor,
    sampling_locations: Tensor,
    attention_weights: Tensor,
) -> Tensor:
    batch, queries, heads, levels, points = attention_weights.shape
    depth = value.shape[3]
    result = value.new_zeros(batch, heads, queries, depth)
    for level in range(levels):
        images = level_of(value, spatial_shapes[level], level_start_index[level])
        _, height, width, _, _ = images.shape
        x, y, weights = (
            tensor[:, :, :, level].transpose(1, 2).flatten(2).flatten(0, 1)
            for tensor in (*sampling_locations.unbind(-1), attention_weights)
        )
        by_head = images.permute(0, 3, 1, 2, 4).flatten(0, 1)
        sampled = sample(by_head, x * width - 0.5, y * height - 0.5, weights)
        result = result + sampled.view(batch, heads, queries, points, depth).sum(3)
    return result.transpose(1, 2).flatten(2)
