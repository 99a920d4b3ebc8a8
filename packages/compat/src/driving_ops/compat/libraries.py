"""Which imports each choice of `install` adapts."""

import sys
from importlib.machinery import ModuleSpec

from .catalog import is_installed
from .hooks import Watch
from .mx_driving_layout import STAND_INS, any_of
from .spconv_choice import cumm_is_ours, spconv_is_ours, spconv_is_theirs

_BEVFUSION = r"(?i).*bevfusion.*\."
_PCDET_BINARIES = (
    "bev_pool_ext|(ingroup_inds|iou3d_nms|pointnet2_(batch|stack)|roi(aware|point)_pool3d)_cuda"
)
# These compile CUDA kernels with numba as they are imported.
MMDET3D_METRIC_KERNELS = r"mmdet3d\..+\.kitti_utils\.rotate_iou"
PCDET_METRIC_KERNELS = r"pcdet\.datasets\..+\.(rotate_iou|once_eval\.iou_utils)"
MMDET3D_DSVT_BINARY = r"(.+\.)?dsvt\.ops\.ingroup_inds\.ingroup_inds_cuda"

_SPCONV_PARTS = "conv core functional hash identity modules ops pool spatial tables utils"
_SPCONV_MODULES = rf"spconv(\.(constants|core|utils|pytorch(\.{any_of(_SPCONV_PARTS)})?))?"
# Layers pickled under spconv name a class in core_cc.
_CUMM_MODULES = r"cumm(\.tensorview|\.core_cc(\.tensorview_bind)?)?"

_MENDED_SPCONV = Watch("spconv", r"spconv\.pytorch\.ops", when=spconv_is_theirs)
_SPCONV = [
    _MENDED_SPCONV,
    *(
        Watch("spconv_stand_in", modules, optional=modules, never_run=modules, when=is_ours)
        for modules, is_ours in [(_SPCONV_MODULES, spconv_is_ours), (_CUMM_MODULES, cumm_is_ours)]
    ),
]


def _may_stand_in_for_torch_scatter(name: str, own: ModuleSpec | None) -> bool:
    """Not for a submodule of the real one, which has a folder, nor without our package."""
    is_in_real_one = "." in name and getattr(sys.modules.get("torch_scatter"), "__path__", None)
    return not is_in_real_one and is_installed("voxelize")


_SCATTER_PARTS = r"scatter segment_coo segment_csr utils composite(\.(logsumexp|softmax|std))?"
_SCATTER_MODULES = rf"torch_scatter(\.{any_of(_SCATTER_PARTS)})?"
_TORCH_SCATTER = Watch(
    "torch_scatter",
    rf"{_SCATTER_MODULES}|torch_geometric\.typing",
    optional=_SCATTER_MODULES,
    when=_may_stand_in_for_torch_scatter,
)

LIBRARIES = {
    "mmcv": [
        Watch("mmcv", r"mmcv\..+", optional=r"mmcv\._ext"),
        Watch(
            "mmdet3d",
            r"mmdet3d(\..+)?|mmdet\.models\.losses\.focal_loss|mmengine\.runner\.checkpoint",
            never_run=MMDET3D_METRIC_KERNELS,
        ),
        Watch("mmdet3d", MMDET3D_DSVT_BINARY, optional=MMDET3D_DSVT_BINARY),
        Watch(
            "bevfusion",
            _BEVFUSION + r"(bev_pool|voxel)\..+",
            optional=_BEVFUSION + r"(bev_pool\.bev_pool_ext|voxel\.voxel_layer)",
        ),
        *_SPCONV,
    ],
    "pcdet": [
        Watch(
            "pcdet",
            r"pcdet\..+",
            optional=rf"pcdet\.(version|datasets\.argo2\.argo2_dataset|ops\..+\.({_PCDET_BINARIES}))",
            never_run=PCDET_METRIC_KERNELS,
        ),
        *_SPCONV,
        _TORCH_SCATTER,
    ],
    "mx_driving": [Watch("mx_driving", r"mx_driving(\..+)?", optional=STAND_INS)],
    "spconv": _SPCONV,
    "torch_scatter": [_TORCH_SCATTER],
}

DEVICES = {
    "cpu": [Watch("cpu", "torch"), _MENDED_SPCONV],
    "npu": [Watch("npu", "torch|torch_npu")],
}
