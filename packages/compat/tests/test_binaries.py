"""Who serves a small op: tiny libraries, in which Python stands in for each binary."""

import pytest

pytestmark = pytest.mark.integration

STACK = "pcdet.ops.pointnet2.pointnet2_stack"
BINARIES = {
    "mmcv._ext": "",
    "mx_driving._C": "",
    "pcdet.ops.ingroup_inds.ingroup_inds_cuda": "def forward(): pass",
    f"{STACK}.pointnet2_stack_cuda": "def voxel_query_wrapper(): pass",
}
AROUND_THEM = {
    "mmcv.__init__": "",
    "mmcv.ops.__init__": "",
    "mmcv.ops.assign_score_withk": """
        from .. import _ext
        class AssignScoreWithK: pass
        def assign_score_withk(): pass
    """,
    "mx_driving.__init__": "from . import _C\ndef npu_add_relu(): pass",
    "pcdet.__init__": "",
    f"{STACK}.pointnet2_utils": """
        from . import pointnet2_stack_cuda
        class ThreeNNForVectorPoolByTwoStep: pass
        class VectorPoolWithVoxelQuery: pass
        def vector_pool_with_voxel_query_op(): pass
    """,
}


@pytest.mark.parametrize(
    ("loads", "cpu", "is_ours"), [(True, False, False), (True, True, True), (False, False, True)]
)
def test_a_binary_that_loads_keeps_them_except_on_the_cpu(python, write, loads, cpu, is_ours):
    binaries = BINARIES if loads else dict.fromkeys(BINARIES, "raise ImportError")
    for module, text in (binaries | AROUND_THEM).items():
        write(f"site/{module.replace('.', '/')}.py", text)
    script = f"""
        from driving_ops.compat import install
        install(cpu={cpu})
        from mmcv.ops.assign_score_withk import assign_score_withk as a
        from mx_driving import npu_add_relu as b
        from pcdet.ops.ingroup_inds.ingroup_inds_cuda import forward as c
        from {STACK}.pointnet2_stack_cuda import voxel_query_wrapper as d
        from {STACK}.pointnet2_utils import vector_pool_with_voxel_query_op as e
        print(*(op.__module__.startswith("driving_ops") for op in (a, b, c, d, e)))
    """
    assert python("-c", script).split() == [str(is_ours)] * 5
