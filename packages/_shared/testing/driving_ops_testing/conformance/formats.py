"""No kernel reads one of torch_npu's private memory formats as if it were plain."""

import sys

import pytest
import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from ..backend import Backend
from ..calls import detached, raw_calls
from ..compare import assert_identical
from ..sample import Sample

_ND, _NC1HWC0, _NZ = 2, 3, 29


class _TorchNpu:
    """Stands in for the module. Its private formats keep the elements in reverse order."""

    def __init__(self) -> None:
        self._formats: dict[int, tuple[Tensor, int]] = {}  # holding a tensor reserves its address

    def in_format(self, tensor: Tensor, private: int) -> Tensor:
        stored = _reversed(tensor)
        self._formats[stored.data_ptr()] = stored, private
        return stored

    def get_npu_format(self, tensor: Tensor) -> int:
        return self._formats.get(tensor.untyped_storage().data_ptr(), (tensor, _ND))[1]

    def npu_format_cast(self, tensor: Tensor, target: int) -> Tensor:
        assert target == _ND != self.get_npu_format(tensor)
        return _reversed(tensor)


def _reversed(tensor: Tensor) -> Tensor:
    return torch.flip(tensor.flatten(), [0]).view(tensor.shape)


class Formats:
    @pytest.mark.accelerator_only
    def test_private_npu_formats(
        self, backend: Backend, sample: Sample, monkeypatch: pytest.MonkeyPatch
    ) -> None:
        """In every argument of every op that a training step reaches, gradients included."""
        if not (backend.emulated and backend.kind == "npu"):
            pytest.skip("stands in for torch_npu")
        calls, torch_npu = raw_calls(sample.call, sample.make(2)), _TorchNpu()
        if not calls:
            pytest.skip("is made of torch's own calls")

        def private(tensor: Tensor) -> Tensor:
            return torch_npu.in_format(tensor, _NC1HWC0 if tensor.ndim == 4 else _NZ)

        expected = [call.op(*detached(call.arguments)) for call in calls]
        monkeypatch.setitem(sys.modules, "torch_npu", torch_npu)
        stored = [tree_map_only(Tensor, private, detached(call.arguments)) for call in calls]
        actual = [call.op(*arguments) for call, arguments in zip(calls, stored, strict=True)]
        assert_identical(actual, expected)
