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


def test_a_release_from_before_an_op_or_a_model_still_imports(python, write):
    modules = f"{STACK}.pointnet2_utils", "pcdet.utils.common_utils"
    for module in ("pcdet.__init__", *modules):
        write(f"site/{module.replace('.', '/')}.py", "")
    python("-c", f"from driving_ops.compat import install; install(); import {', '.join(modules)}")


def test_mmdet3ds_own_dsvt_gets_ingroup_inds(python, write):
    write("site/projects/DSVT/dsvt/ops/ingroup_inds/__init__.py", "")
    script = """
        import torch
        from driving_ops.compat import install
        install("mmcv")
        from projects.DSVT.dsvt.ops.ingroup_inds import ingroup_inds_cuda
        ingroup_inds_cuda.forward(torch.tensor([7, 2, 7]), out := torch.full([3], -1))
        assert out.tolist() == [0, 0, 1]
    """
    python("-c", script)
