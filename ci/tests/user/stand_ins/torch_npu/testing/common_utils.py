import numpy as np
import torch


def create_common_tensor(item, low, high):
    """Equal random tensors for the CPU and the NPU, given a dtype, a memory format and a shape."""
    dtype, _, shape = item
    values = torch.from_numpy(np.random.uniform(low, high, shape).astype(dtype))
    return values, values.clone()
