"""Where OpenPCDet's Python counts on a GPU, or on an older NumPy or torch than we support."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np
from torch import Tensor

_Call = Callable[..., Any]
_IMAGE_CHANGES = "img_process_infos"


def _with_one_device_at_least(original: _Call) -> _Call:
    """DSVT's data loader takes its rank modulo the number of GPUs, even as the only process."""

    @wraps(original)
    def get_dist_info(*arguments: Any, **keywords: Any) -> tuple[int, ...]:
        rank, *counts = original(*arguments, **keywords)
        return rank, *(max(count, 1) for count in counts)

    return get_dist_info


def _with_ragged_lists(original: _Call) -> _Call:
    """BEVFusion's `img_process_infos` mix numbers and tuples, which NumPy 1.24 won't stack."""

    def stackable(sample: dict[str, Any]) -> dict[str, Any]:
        if _IMAGE_CHANGES not in sample:
            return sample
        return {**sample, _IMAGE_CHANGES: np.array(sample[_IMAGE_CHANGES], dtype=object)}

    @wraps(original)
    def collate_batch(batch_list: list[dict[str, Any]], *arguments: Any, **keywords: Any) -> Any:
        return original([stackable(sample) for sample in batch_list], *arguments, **keywords)

    return staticmethod(collate_batch)


def _with_boolean_mask(original: _Call) -> _Call:
    """DSVT's pooling of voxels gives attention a mask of integers, which torch now refuses."""

    @wraps(original)
    def forward(self: Any, x: Tensor, key_padding_mask: Tensor) -> Any:
        return original(self, x, key_padding_mask.bool())

    return forward


WRAPPED = {
    "pcdet.datasets.dataset": {"DatasetTemplate.collate_batch": _with_ragged_lists},
    "pcdet.models.backbones_3d.dsvt": {"Stage_ReductionAtt_Block.forward": _with_boolean_mask},
    "pcdet.utils.common_utils": {"get_dist_info": _with_one_device_at_least},
}
