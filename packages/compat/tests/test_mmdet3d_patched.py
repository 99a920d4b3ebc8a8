"""mmdet3d once DrivingSDK's patcher has put its sparse layers in mmcv's place."""

import pytest

SCRIPT = """
    import mx_driving
    from mmcv import ops
    from mmengine.registry import MODELS

    if {patched}:  # as the patcher does
        for name in ("SparseConvTensor", "SparseModule", "SparseSequential", "SubMConv3d"):
            setattr(ops, name, getattr(mx_driving, name))
        MODELS.register_module(module=mx_driving.SubMConv3d, force=True)

    from mmdet3d.models.layers import make_sparse_convmodule

    block = make_sparse_convmodule(4, 8, 3, "key", conv_type="SubMConv3d", order=("conv",))
    print(isinstance(block, mx_driving.SparseSequential), *block[0].weight.shape)
"""


@pytest.mark.integration
@pytest.mark.parametrize(
    ("patched", "expected"), [(True, "True 3 3 3 4 8"), (False, "False 8 3 3 3 4")]
)
def test_spconv_does_not_displace_the_patchers_layers(python, write, patched, expected):
    write("script.py", SCRIPT.format(patched=patched))
    assert python("-m", "driving_ops.compat", "script.py").strip() == expected
