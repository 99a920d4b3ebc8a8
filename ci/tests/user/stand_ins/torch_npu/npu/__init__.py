"""`torch.npu`: one Atlas A2 card, whose settings change nothing."""

from types import SimpleNamespace

import torch

from . import amp as amp

native_device = "cpu"  # mmengine puts this for "npu" before torch reads a device's name
config = SimpleNamespace(allow_internal_format=False)
conv = SimpleNamespace(allow_hf32=True)
matmul = SimpleNamespace(allow_hf32=False)

BoolTensor, LongTensor = torch.cuda.BoolTensor, torch.cuda.LongTensor
current_device = torch.cuda.current_device
set_device = torch.cuda.set_device
synchronize = torch.cuda.synchronize
manual_seed = manual_seed_all = torch.manual_seed


def is_available():
    return True


def device_count():
    return 1


def get_device_name(device=None):
    return "Ascend910B3"


def set_compile_mode(jit_compile=False):
    pass
