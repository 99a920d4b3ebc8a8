"""`install` and the launcher, each time in a new interpreter that has inherited neither."""

import os
import pickle
import re
import socket
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import mmdet3d
import pytest
import torch
from mmdet3d.structures import Box3DMode, LiDARInstance3DBoxes
from mmengine.structures import InstanceData

from driving_ops import compat

pytestmark = pytest.mark.integration

LAUNCHER = ("-m", "driving_ops.compat")


@pytest.fixture
def write(tmp_path):
    def file(name, text):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(dedent(text))

    return file


@pytest.fixture
def python(tmp_path):
    """Runs Python in the test's folder, where `site` is importable, and gives what it printed."""
    paths = [
        path for path in os.environ["PYTHONPATH"].split(os.pathsep) if Path(path).name != "startup"
    ]
    variables = {name: value for name, value in os.environ.items() if "COMPAT" not in name}
    variables["PYTHONPATH"] = os.pathsep.join([str(tmp_path / "site"), *paths])

    def run(*arguments, status=0):
        command = [sys.executable, *(dedent(str(argument)) for argument in arguments)]
        done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stderr if status else done.stdout

    return run


def test_an_unknown_library_is_refused():
    with pytest.raises(ValueError, match=r"libraries must be among .* got 'mmdet3d'"):
        compat.install("mmdet3d")


@pytest.mark.cpu_only
def test_cuda_means_the_cpu():
    made = torch.cuda.IntTensor(2, 3).cuda(0, non_blocking=True)
    assert (made.shape, made.dtype, made.device.type) == ((2, 3), torch.int32, "cpu")
    assert isinstance(made, torch.cuda.IntTensor)
    assert not isinstance(made, torch.cuda.FloatTensor)
    assert made.type(torch.cuda.HalfTensor).dtype == torch.cuda.HalfTensor.dtype == torch.float16
    assert torch.nn.Linear(1, 1).cuda().weight.is_cpu
    assert len(InstanceData(rows=made)[torch.tensor([True, False])]) == 1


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


def test_the_launcher_runs_a_script_as_python_would(python, write, tmp_path):
    write("tools/helper.py", "")
    write(
        "tools/train.py",
        """
        import sys
        import helper
        print(__name__, __file__, sys.argv[1:], sys.path)
        sys.exit(int(sys.argv[1]))
        """,
    )
    arguments = "tools/train.py", 0, "--cpu", "-h", "--", "x"
    assert python(*LAUNCHER, *arguments) == python(*arguments)
    python(*LAUNCHER, "--cpu", "tools/train.py", 3, status=3)
    assert "name the script" in python(*LAUNCHER, "--cpu", status=2)
    assert "absent.py is not a file" in python(*LAUNCHER, "absent.py", status=2)


def test_a_child_process_still_runs_the_sitecustomize_of_its_installation(python, write):
    write("site/sitecustomize.py", "print('theirs')")
    write(
        "parent.py",
        """
        import subprocess, sys
        child = "import sys; print('driving_ops.compat' in sys.modules)"
        sys.stdout.flush()
        subprocess.run([sys.executable, "-c", child])
        """,
    )
    assert python(*LAUNCHER, "parent.py").split() == ["theirs", "theirs", "True"]


def test_ranks_and_their_workers(python, write, tmp_path):
    write(
        "train.py",
        """
        import torch
        from mx_driving import points_in_box
        from torch import distributed

        class Scans(torch.utils.data.Dataset):
            def __len__(self):
                return 1

            def __getitem__(self, index):
                box = torch.cuda.FloatTensor([[[0, 0, 0, 2, 2, 2, 0]]])
                return points_in_box(box, torch.tensor([[[0, 0, -0.5], [3, 0, 0]]]).cuda())

        if __name__ == "__main__":
            distributed.init_process_group("gloo")
            found = torch.cat([
                next(iter(torch.utils.data.DataLoader(
                    Scans(), num_workers=1, multiprocessing_context=start
                )))
                for start in ("spawn", "fork")
            ])
            distributed.all_reduce(found)
            with open(f"rank{distributed.get_rank()}", "w") as file:
                print(found.flatten().tolist(), file=file)
            distributed.destroy_process_group()
        """,
    )
    with socket.create_server(("127.0.0.1", 0)) as probe:
        rendezvous = "--master-addr=127.0.0.1", f"--master-port={probe.getsockname()[1]}"
    torchrun = "-m", "torch.distributed.run", "--nproc-per-node=2", *rendezvous
    python(*torchrun, *LAUNCHER, "--cpu", "train.py")
    assert [path.read_text() for path in tmp_path.glob("rank*")] == ["[0, -2, 0, -2]\n"] * 2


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
        with pytest.raises(NotImplementedError, match=r"roi_align_forward .* not load .*_ext.so"):
            _ext.roi_align_forward()
        with pytest.raises(ImportError, match="knn, .* the package driving-ops-group-points"):
            mx_driving.knn(1, torch.ones(1, 2, 3))
        with pytest.raises(ImportError, match="driving-ops-voxelize"):
            mx_driving.Voxelization([1, 1, 1], [0, 0, 0, 1, 1, 1], 5)
        assert mx_driving.bev_pool(torch.ones(2, 1), torch.zeros(2, 4), 1, 1, 1, 1).item() == 2
    """
    python("-c", script)


def test_an_installed_driving_sdk_keeps_its_other_ops(python, write):
    write("site/mx_driving/__init__.py", "from .ops.knn import knn\nhypot = lambda: 'theirs'")
    write("site/mx_driving/ops/__init__.py", "")
    write("site/mx_driving/ops/knn.py", "knn = lambda *_: 'theirs'")
    write(
        "model.py",
        """
        import torch
        from mx_driving import hypot, knn
        print(hypot(), knn(1, torch.eye(3)[None]).tolist())
        """,
    )
    assert python(*LAUNCHER, "model.py") == "theirs [[[0, 1, 2]]]\n"


def test_the_training_script_of_mmdet3d(python, write, tmp_path, scan):
    """One epoch of stock PointPillars through its runner, on a KITTI of one scan."""
    folder = Path(mmdet3d.__file__).parent / ".mim"
    to_camera = torch.tensor([[0.0, -1, 0, 0], [0, 0, -1, 0], [1, 0, 0, 0], [0, 0, 0, 1]])
    cars = LiDARInstance3DBoxes(scan.boxes).convert_to(Box3DMode.CAM, to_camera).tensor
    frame = {
        "sample_idx": 0,
        "lidar_points": {"lidar_path": "0.bin", "num_pts_feats": 4},
        "images": {"CAM2": {"lidar2cam": to_camera.tolist()}},
        "instances": [{"bbox_3d": car, "bbox_label_3d": 2} for car in cars.tolist()],
    }
    write("data/kitti/training/velodyne_reduced/0.bin", "")
    scan.front.numpy().tofile(tmp_path / "data/kitti/training/velodyne_reduced/0.bin")
    index = {"metainfo": {"categories": {"Car": 2}}, "data_list": [frame]}
    (tmp_path / "data/kitti/kitti_infos_train.pkl").write_bytes(pickle.dumps(index))
    write(
        "config.py",
        f"""
        _base_ = "{folder}/configs/pointpillars/pointpillars_hv_secfpn_8xb6-160e_kitti-3d-car.py"
        custom_imports = dict(imports=["driving_ops_testing.unused_imports"])
        steps = [step for step in _base_.train_pipeline if step["type"] != "ObjectSample"]
        dataset = dict(times=1, dataset=dict(pipeline=steps))
        train_dataloader = dict(batch_size=1, num_workers=1, dataset=dataset)
        train_cfg = dict(max_epochs=1)
        val_dataloader = val_cfg = val_evaluator = None
        default_hooks = dict(logger=dict(interval=1))
        """,
    )
    log = python(*LAUNCHER, folder / "tools/train.py", "config.py")
    assert float(re.findall(r"loss_bbox: (\S+)", log)[0]) > 0
    assert (tmp_path / "work_dirs/config/epoch_1.pth").exists()
