"""The public convolution modules. Each kind takes its arguments in spconv's order."""

from ..neighbours.sizes import Sizes
from .convolution import SparseConvolution


class _Submanifold(SparseConvolution):
    _axes: int

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        bias: bool = True,
        indice_key: str | None = None,
        algo: object = None,
        fp32_accum: bool | None = None,
        large_kernel_fast_algo: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(
            self._axes,
            in_channels,
            out_channels,
            kernel_size,
            stride,
            padding,
            dilation,
            groups,
            bias,
            subm=True,
            indice_key=indice_key,
            algo=algo,
            fp32_accum=fp32_accum,
            name=name,
        )


class _Spreading(SparseConvolution):
    _axes: int

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        bias: bool = True,
        indice_key: str | None = None,
        algo: object = None,
        fp32_accum: bool | None = None,
        record_voxel_count: bool = False,
        large_kernel_fast_algo: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(
            self._axes,
            in_channels,
            out_channels,
            kernel_size,
            stride,
            padding,
            dilation,
            groups,
            bias,
            transposed=self.transposed,
            record_voxel_count=record_voxel_count,
            indice_key=indice_key,
            algo=algo,
            fp32_accum=fp32_accum,
            name=name,
        )


class _Inverse(SparseConvolution):
    _axes: int

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        indice_key: str,
        bias: bool = True,
        algo: object = None,
        fp32_accum: bool | None = None,
        large_kernel_fast_algo: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(
            self._axes,
            in_channels,
            out_channels,
            kernel_size,
            bias=bias,
            inverse=True,
            indice_key=indice_key,
            algo=algo,
            fp32_accum=fp32_accum,
            name=name,
        )


class SubMConv3d(_Submanifold):
    """A convolution that keeps the sites. Kernel sizes are odd; stride and padding are ignored."""

    _axes = 3


class SubMConv2d(_Submanifold):
    """`SubMConv3d` on a plane."""

    _axes = 2


class SparseConv3d(_Spreading):
    """`nn.Conv3d`, with an output wherever its kernel covers a site."""

    _axes = 3


class SparseConv2d(_Spreading):
    """`SparseConv3d` on a plane."""

    _axes = 2


class SparseConvTranspose3d(_Spreading):
    """`nn.ConvTranspose3d`, with an output wherever a site's kernel reaches."""

    _axes = 3
    transposed = True


class SparseConvTranspose2d(_Spreading):
    """`SparseConvTranspose3d` on a plane."""

    _axes = 2
    transposed = True


class SparseInverseConv3d(_Inverse):
    """A transposed convolution back to the sites that the layer with this `indice_key` took."""

    _axes = 3


class SparseInverseConv2d(_Inverse):
    """`SparseInverseConv3d` on a plane."""

    _axes = 2
