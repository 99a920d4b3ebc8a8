"""A stand-in for torch_npu in which the NPU is the CPU. It needs the launcher's `--cpu`.

The real one does not import without Ascend's drivers. This has only what DrivingSDK's tests and
examples call, and none of DrivingSDK's ops.
"""

import sys
from functools import wraps

import torch

from driving_ops.compat import children
from driving_ops.compat.adapters import cpu

from . import npu, optim

__all__ = ["get_npu_format", "npu", "optim"]

if "cpu" not in children.choices():
    raise ImportError("this stand-in for torch_npu needs `python -m driving_ops.compat --cpu`")

_cuda_on_cpu = cpu._on_cpu


def _on_cpu(device):
    is_npu = isinstance(device, str) and device.partition(":")[0] == "npu"
    return "cpu" if is_npu else _cuda_on_cpu(device)


def _renaming(original, old, new):
    """`original`, given `new` in place of any argument that is the string `old`."""

    def rename(argument):
        return new if isinstance(argument, str) and argument == old else argument

    @wraps(original)
    def call(*arguments, **keywords):
        return original(*map(rename, arguments), **{k: rename(v) for k, v in keywords.items()})

    return call


def get_npu_format(tensor):
    """ND, in which memory is as the strides say."""
    return 2


cpu._on_cpu = _on_cpu  # every function that `--cpu` has wrapped asks this
torch.npu = sys.modules["torch.npu"] = npu
sys.modules["torch.npu.amp"] = npu.amp
torch.Tensor.npu = torch.Tensor.cuda
torch.nn.Module.npu = torch.nn.Module.cuda
torch.autocast.__init__ = _renaming(torch.autocast.__init__, "npu", "cpu")
torch.distributed.init_process_group = _renaming(
    torch.distributed.init_process_group, "hccl", "gloo"
)
