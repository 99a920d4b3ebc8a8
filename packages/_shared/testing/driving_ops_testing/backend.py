"""The backend under test."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

BACKENDS = ("cpu", "cuda", "npu", "cuda-interpreter", "npu-simulated", "npu-rewritten")


@dataclass(frozen=True)
class Backend:
    name: str

    @property
    def kind(self) -> str:
        """Whose kernels run: "cpu", "cuda" or "npu"."""
        return self.name.partition("-")[0]

    @property
    def emulated(self) -> bool:
        """An accelerator's kernels run on CPU tensors."""
        return self.name != self.kind

    @property
    def interpreted(self) -> bool:
        """They do so in Triton's interpreter, which is too slow for all but small inputs."""
        return self.name.endswith("-interpreter")

    @property
    def accelerated(self) -> bool:
        return self.kind != "cpu"

    @property
    def device(self) -> torch.device:
        return torch.device("cpu" if self.emulated else self.kind)

    def put(self, *values: Any) -> Any:
        """The values with their tensors on the device, as new leaves; one value comes bare."""

        def moved(tensor: Tensor) -> Tensor:
            return tensor.detach().to(self.device).requires_grad_(tensor.requires_grad)

        return tree_map_only(Tensor, moved, values[0] if len(values) == 1 else values)
