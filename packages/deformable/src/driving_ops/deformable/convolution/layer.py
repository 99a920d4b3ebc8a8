"""The arguments of a deformable convolution, and the sizes that follow from them."""

import torch
from torch import Tensor

from .._runtime import checks
from .._runtime.dtypes import sum_dtype


class Layer:
    """A base for the calls that have these arguments."""

    input: Tensor
    offset: Tensor
    weight: Tensor
    mask: Tensor | None
    stride: list[int]
    padding: list[int]
    dilation: list[int]

    @property
    def taps(self) -> int:
        return self.weight.shape[2] * self.weight.shape[3]

    @property
    def offset_groups(self) -> int:
        return self.offset.shape[1] // (2 * self.taps)

    @property
    def weight_groups(self) -> int:
        return self.input.shape[1] // self.weight.shape[1]

    @property
    def result_shape(self) -> tuple[int, ...]:
        return (self.input.shape[0], self.weight.shape[0], *self.offset.shape[2:])

    def undeformed_taps(self, axis: int) -> Tensor:
        """`[outputs, kernel]` along the height (0) or the width (1): the pixel under each tap."""
        dtype, device = sum_dtype(self.input.dtype, self.offset.dtype), self.input.device
        outputs, taps = (
            torch.arange(tensor.shape[2 + axis], dtype=dtype, device=device)
            for tensor in (self.offset, self.weight)
        )
        return outputs[:, None] * self.stride[axis] + (
            taps * self.dilation[axis] - self.padding[axis]
        )

    def check_layer(self) -> None:
        specs: list[tuple[str, Tensor, tuple[str | int, ...]]] = [
            ("input", self.input, ("B", "Cin", "H", "W")),
            ("offset", self.offset, ("B", "G * kh * kw * 2", "h", "w")),
            ("weight", self.weight, ("Cout", "Cin / groups", "kh", "kw")),
        ]
        if self.mask is not None:
            specs.append(("mask", self.mask, ("B", "G * kh * kw", "h", "w")))
        for name, tensor, _ in specs:
            checks.feature_dtype(name, tensor)
        if self.weight.dtype != self.input.dtype:
            raise TypeError(
                f"weight must have the dtype of input, {self.input.dtype}, got {self.weight.dtype}"
            )
        checks.shapes(*specs)
        checks.fits_int32("the pixels of input", self.input.shape[2] * self.input.shape[3])
        self._check_groups()
        self._check_outputs()

    def _check_groups(self) -> None:
        channels, (outputs, per_group, *kernel) = self.input.shape[1], self.weight.shape
        for size in kernel:
            checks.at_least("the kernel size of weight", size, 1)
        checks.at_least("the channels of input", channels, 1)
        if _fails_to_divide(per_group, channels) or _fails_to_divide(self.weight_groups, outputs):
            raise ValueError(
                "weight must have shape [Cout, Cin / groups, kh, kw] for a number of groups that "
                f"divides both Cout and Cin = {channels}, got {list(self.weight.shape)}"
            )
        pairs = self.offset.shape[1]
        if _fails_to_divide(2 * self.taps, pairs) or _fails_to_divide(self.offset_groups, channels):
            raise ValueError(
                f"offset must have G * {2 * self.taps} channels, two for each tap, for a G that "
                f"divides Cin = {channels}, got {pairs}"
            )
        if self.mask is not None and checks.known_true(2 * self.mask.shape[1] != pairs):
            raise ValueError(
                f"mask must have {pairs // 2} channels, half those of offset, "
                f"got {self.mask.shape[1]}"
            )

    def _check_outputs(self) -> None:
        for name, least in (("stride", 1), ("padding", 0), ("dilation", 1)):
            for value in checks.integers(name, getattr(self, name), 2):
                checks.at_least(name, value, least)
                checks.fits_int32(name, value)
        padded = [self.input.shape[2 + axis] + 2 * self.padding[axis] for axis in (0, 1)]
        reach = [(self.weight.shape[2 + axis] - 1) * self.dilation[axis] + 1 for axis in (0, 1)]
        if any(checks.known_true(padded[axis] < reach[axis]) for axis in (0, 1)):
            raise ValueError(
                f"input must be at least as large as the dilated kernel, {reach}, with its "
                f"padding, got {padded}"
            )
        outputs = [(padded[axis] - reach[axis]) // self.stride[axis] + 1 for axis in (0, 1)]
        if any(checks.known_true(self.offset.shape[2 + axis] != outputs[axis]) for axis in (0, 1)):
            raise ValueError(
                f"offset must have the result's height and width, {outputs}, "
                f"got {list(self.offset.shape[2:])}"
            )


def _fails_to_divide(divisor: int, size: int) -> bool:
    return checks.known_true(divisor == 0) or checks.known_true(size % divisor != 0)
