"""The modules of spconv 2.3.8, and a little of its cumm, where our package takes their place."""

from enum import Enum
from typing import Any

from torch import nn

from ..calls import spconv_layers as layers
from ..calls import spconv_voxels as voxels
from ..hooks import Adapter
from ..mx_driving_layout import any_of
from ..packages import sparse_conv, sparse_convolution


class ConvAlgo(Enum):
    """Layers accept these, and ignore them."""

    Native = 0
    MaskImplicitGemm = 1
    MaskSplitImplicitGemm = 2


class Activation:
    """What a layer pickled under spconv has as its fused activation, of which 0 is none."""

    def __setstate__(self, kind: int) -> None:
        if kind != 0:
            raise NotImplementedError(f"a layer must have no fused activation, got kind {kind}")


def _load_weight_different_layout(self: nn.Module, *arguments: Any) -> None:
    """A layer pickled under spconv has this method as a hook. By default it does nothing."""


def _named(source: object, names: str) -> dict[str, Any]:
    return {name: getattr(source, name) for name in names.split()}


_CONVOLUTIONS = _named(
    sparse_conv,
    """
    SubMConv2d SubMConv3d SparseConv2d SparseConv3d SparseConvTranspose2d SparseConvTranspose3d
    SparseInverseConv2d SparseInverseConv3d
    """,
)
_POOLS = {
    **_named(sparse_conv, "SparseMaxPool2d SparseMaxPool3d"),
    **_named(layers, "SparseGlobalMaxPool SparseGlobalAvgPool"),
}
_MODULES = {
    **_named(sparse_conv, "SparseModule SparseSequential"),
    **_named(layers, "SparseReLU SparseBatchNorm"),
    "SparseIdentity": nn.Identity,
}
_TABLES = _named(layers, "AddTable ConcatTable JoinTable")
_CORE = {"SparseConvTensor": sparse_conv.SparseConvTensor, "ConvAlgo": ConvAlgo}

_UNSERVED = r"""
    (SubMConv|SparseConv|SparseConvTranspose|SparseInverseConv|SparseMaxPool)[14]d
    SparseAvgPool[123]d SparseMaxPool SparseAvgPool RemoveDuplicate HashTable AlgoHint
    assign_name_for_sparse_modules (ImplicitGemm)?IndiceData scatter_nd expand_nd
    Point2VoxelCPU[124]d rbbox_\w+ (rotate_)?non_max_suppression_cpu
    get_indice_pairs\w* get_(de)?conv_output_size indice_\w+ implicit_gemm\w* \w+Function
"""

ADAPTER = Adapter(
    stand_ins={
        "spconv": {
            "__version__": "2.3.8",
            "SPCONV_VERSION_NUMBERS": [2, 3, 8],
            "ConvAlgo": ConvAlgo,
        },
        "spconv.constants": {
            "ALL_WEIGHT_IS_KRSC": True,
            "FILTER_HWIO": False,
            "SAVED_WEIGHT_LAYOUT": "",
            "SPCONV_ALLOW_TF32": False,
            "SPCONV_USE_DIRECT_TABLE": True,
        },
        "spconv.core|spconv.pytorch.ops": {"ConvAlgo": ConvAlgo},
        "spconv.utils": {"Point2VoxelCPU3d": voxels.Point2VoxelCPU3d},
        "spconv.pytorch": {
            **_CORE,
            **_CONVOLUTIONS,
            **_POOLS,
            **_MODULES,
            **_TABLES,
            **_named(layers, "ToDense RemoveGrid"),
            "Identity": nn.Identity,
        },
        "spconv.pytorch.conv": {
            **_CORE,
            **_CONVOLUTIONS,
            "SparseModule": sparse_conv.SparseModule,
            "SparseConvolution": sparse_convolution.SparseConvolution,
        },
        "spconv.pytorch.core": _CORE,
        "spconv.pytorch.functional": {
            "sparse_add": layers.sparse_add,
            "sparse_add_hash_based": layers.sparse_add,
        },
        "spconv.pytorch.identity": {"Identity": nn.Identity},
        "spconv.pytorch.modules": {
            **_MODULES,
            **_named(layers, "SparseSyncBatchNorm is_spconv_module"),
            "is_sparse_conv": lambda module: isinstance(
                module, sparse_convolution.SparseConvolution
            ),
        },
        "spconv.pytorch.pool": _POOLS,
        "spconv.pytorch.tables": {**_TABLES, "AddTableMisaligned": layers.AddTableMisaligned},
        "spconv.pytorch.utils": _named(voxels, "PointToVoxel gather_features_by_pc_voxel_id"),
        "cumm.tensorview": {"Tensor": voxels.ArrayView, "from_numpy": voxels.ArrayView},
        "cumm.core_cc.tensorview_bind": {"Activation": Activation},
    },
    replaced={
        "spconv.pytorch.conv": {
            "SparseConvolution._load_weight_different_layout": _load_weight_different_layout
        }
    },
    # Only names that spconv 2 has: code tells it from spconv 1 by the imports that fail.
    missing={
        rf"spconv\.(core|utils|pytorch(\.\w+)?)\.{any_of(_UNSERVED)}": "It needs a CUDA build of "
        "spconv, or its CPU build without driving-ops-sparse-conv"
    },
)
