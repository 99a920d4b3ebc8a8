"""The one rule for the dtype that arithmetic is done in. Kernels have it as `widen`."""

import torch


def sum_dtype(*dtypes: torch.dtype) -> torch.dtype:
    """What values of `dtypes` are added up in: float64 if any is that, and otherwise float32.

    `torch.promote_types` would cost a call of the dispatcher.
    """
    return torch.float64 if torch.float64 in dtypes else torch.float32
