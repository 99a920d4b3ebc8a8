"""`install`, each time in a new interpreter that has not inherited it."""

import pytest

from driving_ops import compat

pytestmark = pytest.mark.integration


def test_an_unknown_library_is_refused():
    with pytest.raises(ValueError, match=r"libraries must be among .* got 'mmdet3d'"):
        compat.install("mmdet3d")


def test_install_is_light_selective_and_repeatable(python):
    script = """
        import os, sys
        from importlib.util import find_spec
        from driving_ops.compat import install
        install("pcdet", cpu=True)
        before = dict(os.environ), list(sys.meta_path)
        install("pcdet", cpu=True)
        assert before == (dict(os.environ), sys.meta_path)
        assert not {"torch", "numpy"} & set(sys.modules)
        assert not find_spec("mx_driving")
    """
    python("-c", script)


def test_threads_import_torch_and_mmcv_at_once(python):
    """The second import starts while the first is under way."""
    script = """
        import faulthandler, sys, threading, time
        from driving_ops.compat import install
        faulthandler.dump_traceback_later(120, exit=True)
        install(cpu=True)
        thread = threading.Thread(target=__import__, args=["torch"])
        thread.start()
        while "torch._C" not in sys.modules:
            time.sleep(0.001)
        import mmcv.ops
        thread.join()
    """
    python("-c", script)


def test_finding_a_module_imports_nothing(python):
    script = """
        import sys
        from driving_ops.compat import install
        install(cpu=True)
        before = set(sys.modules)
        for name in ("torch", "mmcv._ext", "mmdet3d", "pcdet.version", "mx_driving"):
            assert sys.meta_path[0].find_spec(name, None)
        assert set(sys.modules) == before
    """
    python("-c", script)


def test_a_child_process_still_runs_the_sitecustomize_of_its_installation(python, write):
    write("site/sitecustomize.py", "print('theirs')")
    write(
        "parent.py",
        """
        import subprocess, sys
        from driving_ops.compat import install
        install()
        child = "import sys; print('driving_ops.compat' in sys.modules)"
        sys.stdout.flush()
        subprocess.run([sys.executable, "-c", child])
        """,
    )
    assert python("parent.py").split() == ["theirs", "theirs", "True"]


@pytest.fixture
def library_with_binary(write):
    """A tiny mmcv in which Python stands in for the binary."""
    write("site/mmcv/__init__.py", "")
    names = "roi_align_forward", "knn_forward", "nms"
    write("site/mmcv/_ext.py", "".join(f"{name} = lambda: 'theirs'\n" for name in names))
    write("site/mmcv/ops/__init__.py", "from .knn import knn")
    write("site/mmcv/ops/knn.py", "from .. import _ext\nknn = lambda *_: _ext.knn_forward()")


@pytest.mark.usefixtures("library_with_binary")
@pytest.mark.parametrize("order", ["install(); {}", "{}; install()"], ids=["before", "after"])
def test_a_binary_still_serves_what_we_lack(python, order):
    script = f"""
        import inspect, sys, torch
        from driving_ops.compat import install
        {order.format("from mmcv.ops import knn; from mmcv._ext import nms, roi_align_forward")}
        assert knn(1, torch.eye(3)[None]).tolist() == [[[0, 1, 2]]]
        assert nms.__module__.startswith("driving_ops")
        assert roi_align_forward() == "theirs"
        assert "knn_forward" in inspect.getsource(sys.modules["mmcv.ops.knn"])
        assert torch.cuda.FloatTensor.is_cuda
    """
    python("-c", script)


def test_errors_name_a_binary_that_does_not_load_and_a_missing_package(python, write):
    write("site/mmcv/__init__.py", "")
    write("site/mmcv/_ext.so", "built for another torch")
    script = """
        import sys
        sys.modules["driving_ops.group_points"] = sys.modules["driving_ops.voxelize"] = None
        import pytest, torch
        from driving_ops.compat import install
        install()
        import mx_driving
        from mmcv import _ext
        with pytest.raises(NotImplementedError, match=r"roi_pool.* not load .*_ext.so.* compiled"):
            _ext.roi_pool_forward()
        with pytest.raises(ImportError, match="knn, .* the package .* ./packages/group-points"):
            mx_driving.knn(1, torch.ones(1, 2, 3))
        with pytest.raises(ImportError, match="driving-ops-voxelize"):
            mx_driving.Voxelization([1, 1, 1], [0, 0, 0, 1, 1, 1], 5)
        assert mx_driving.bev_pool(torch.ones(2, 1), torch.zeros(2, 4), 1, 1, 1, 1).item() == 2
    """
    python("-c", script)


def test_sparse_layers_name_their_package_only_when_they_are_used(python):
    script = """
        import sys
        sys.modules["driving_ops.sparse_conv"] = None
        import pytest, torch
        from driving_ops.compat import install
        install()
        from mmcv import ops
        from mx_driving import SparseSequential, SubMConv3d
        tensor = ops.SparseConvTensor(torch.ones(1, 1), torch.zeros(1, 4).int(), [3, 3, 3], 1)
        layer = ops.SubMConv3d(1, 1, 3)
        for use in (lambda: layer(tensor), lambda: SubMConv3d(1, 1, 3), SparseSequential):
            with pytest.raises(ImportError, match="the package driving-ops-sparse-conv"):
                use()
    """
    python("-c", script)


def test_without_their_packages_an_installed_driving_sdk_keeps_these_ops(python, write):
    write("site/mx_driving/__init__.py", "SubMConv3d = deform_conv2d = 'theirs'")
    script = """
        import sys
        sys.modules["driving_ops.sparse_conv"] = sys.modules["driving_ops.deformable"] = None
        from driving_ops.compat import install
        install()
        from mx_driving import SubMConv3d, deform_conv2d
        assert SubMConv3d == deform_conv2d == "theirs"
    """
    python("-c", script)


def test_deformable_ops_name_their_package_only_when_they_are_used(python):
    """mmcv's PyTorch form of attention needs no package."""
    script = """
        import sys
        sys.modules["driving_ops.deformable"] = None
        import pytest, torch
        from driving_ops.compat import install
        install()
        import mx_driving
        from mmcv import ops
        from mmcv.ops import multi_scale_deform_attn as attention
        value, image = torch.ones(1, 1, 1, 1), torch.ones(1, 1, 1, 1)
        shapes, starts = torch.tensor([[1, 1]]), torch.tensor([0])
        points = torch.full((1, 1, 1, 1, 1, 2), 0.5), torch.ones(1, 1, 1, 1, 1)
        given = value, shapes, starts, *points
        assert attention.multi_scale_deformable_attn_pytorch(value, shapes, *points).item() == 1
        for use in (
            lambda: attention.MultiScaleDeformableAttnFunction.apply(*given, 64),
            lambda: ops.DeformConv2dPack(1, 1, 1)(image),
            lambda: ops.ModulatedDeformConv2dPack(1, 1, 1)(image),
            lambda: mx_driving.multi_scale_deformable_attn(*given),
        ):
            with pytest.raises(ImportError, match="the package driving-ops-deformable"):
                use()
    """
    python("-c", script)


def test_an_installed_driving_sdk_keeps_its_other_ops(python, write):
    write("site/mx_driving/__init__.py", "from .ops.knn import knn\nsort_pairs = lambda: 'theirs'")
    write("site/mx_driving/spconv.py", "SubMConv3d = 'theirs'")
    write("site/mx_driving/ops/__init__.py", "")
    write("site/mx_driving/ops/knn.py", "knn = lambda *_: 'theirs'")
    write(
        "model.py",
        """
        import torch
        from mx_driving import knn, sort_pairs, spconv
        assert issubclass(spconv.SubMConv3d, torch.nn.Module)
        print(sort_pairs(), knn(1, torch.eye(3)[None]).tolist())
        """,
    )
    assert python("-m", "driving_ops.compat", "model.py") == "theirs [[[0, 1, 2]]]\n"
