"""DrivingSDK's examples, patched and started as their READMEs say, for one short epoch.

The ops are compat's. `patcher` and `dataset` are DrivingSDK's own, and torch_npu is a stand-in.
"""

import shlex
import shutil
import subprocess

import pytest
from kitti_tree import write_kitti
from nuscenes_tree import write_nuscenes
from recipe import LAUNCHER, SCRIPTS, STAND_INS, Recipe, checkout, figures

ONE_RANK = "python -m torch.distributed.run --standalone --local-addr 127.0.0.1"
OPENPCDET_REVISION = "255db8f02a8bd07211d2c91f54602d63c4c93356"
BEVFUSION = (
    "projects/BEVFusion/configs/bevfusion_{}_voxel0075_second_secfpn_8xb4-cyclic-20e_nus-3d.py"
)
ONE_BATCH = [
    "train_cfg.max_epochs=1",
    "randomness.seed=0",
    "default_hooks.checkpoint.save_optimizer=False",
    "train_dataloader.batch_size=1",
    "train_dataloader.num_batch_per_epoch=1",
    "train_dataloader.num_workers=1",
    "val_dataloader.num_workers=1",
    # Random weights give no box that the metric counts, and it fails without one.
    "val_evaluator.format_only=True",
    "val_evaluator.jsonfile_prefix=found",
]


@pytest.fixture(scope="module")
def patched(tmp_path_factory, variables):
    """Gives a shell in a patched clone. Packages may be added to the folder above it."""

    def clone(library, revision, patch):
        upstream, sdk = checkout(library), checkout("DrivingSDK")
        site = tmp_path_factory.mktemp("example")
        shutil.copytree(sdk / "mx_driving", site / "mx_driving")
        folder = site / "clone"
        subprocess.run(["git", "clone", "--shared", "--no-checkout", upstream, folder], check=True)
        path = f"{STAND_INS}:{site}:{folder}"
        shell = Recipe(library, folder, {**variables, "PYTHONPATH": path})
        shell.run(f"git checkout {revision}\ngit apply {sdk}/model_examples/{patch}")
        return shell

    return clone


def train(shell, ops, arguments, folder="."):
    """The log of a training whose first step called `ops`, and passed the other checks."""
    script = f"{SCRIPTS}/watch_example.py '{ops}' {arguments}"
    log = shell.run(f"cd {folder}\n{ONE_RANK} -m driving_ops.compat --cpu {script}")
    assert figures(r"The first step passed, with a loss of (\S+)", log)[0] > 0
    assert "A prediction passed" in log
    return log


def train_openpcdet(shell, ops, config, options):
    arguments = f"--cfg_file cfgs/{config}.yaml --launcher pytorch --epochs 1 --batch_size 1"
    schedule = "OPTIMIZATION.PCT_START 0.5"  # of two steps, as its rise cannot be empty
    log = train(shell, ops, f"train.py {arguments} {options} {schedule}", "tools")
    assert "Epoch 1 has been evaluated" in log


def train_mmdet3d(shell, ops, config, *options):
    arguments = f"{config} --launcher pytorch --cfg-options {shlex.join([*ONE_BATCH, *options])}"
    train(shell, ops, f"tools/train.py {arguments}")


def add_nuscenes_for_mmdet3d(shell):
    write_nuscenes(shell.folder / "data/nuscenes")
    options = "--root-path data/nuscenes --out-dir data/nuscenes --extra-tag nuscenes"
    shell.run(f"{LAUNCHER} --cpu tools/create_data.py nuscenes {options} --version v1.0-mini")


@pytest.fixture(scope="module")
def centerpoint(patched):
    shell = patched("OpenPCDet", OPENPCDET_REVISION, "CenterPoint/OpenPCDet_npu.patch")
    write_nuscenes(shell.folder / "data/nuscenes/v1.0-mini")
    options = "--cfg_file tools/cfgs/dataset_configs/nuscenes_dataset.yaml --version v1.0-mini"
    shell.run(f"{LAUNCHER} --cpu -m pcdet.datasets.nuscenes.nuscenes_dataset {options}")
    return shell


@pytest.mark.parametrize(
    ("config", "ops", "sampler"),
    [
        pytest.param("cbgs_dyn_pp_centerpoint", "Voxelization", "", id="pillars"),
        pytest.param(
            "cbgs_voxel0075_res3d_centerpoint",
            "Voxelization SubMConv3d SparseConv3d",
            "--use_dynamic_dataloader",
            id="3D",
        ),
    ],
)
def test_centerpoint(centerpoint, config, ops, sampler):
    """Its patch imports npu_assign_target_of_single_head, but makes the targets without it."""
    data = "DATA_CONFIG.VERSION v1.0-mini DATA_CONFIG.BALANCED_RESAMPLING False"
    options = f"{sampler} --set {data} MODEL.DENSE_HEAD.POST_PROCESSING.SCORE_THRESH 0.0"
    train_openpcdet(centerpoint, ops, f"nuscenes_models/{config}", options)


@pytest.mark.slow
def test_pointpillar(patched):
    """It imports DrivingSDK's layers, but its step calls none of them."""
    shell = patched("OpenPCDet", OPENPCDET_REVISION, "PointPillar/OpenPCDet_npu.patch")
    write_kitti(shell.folder / "data/kitti")
    shell.step("Prepare")
    options = "--set MODEL.POST_PROCESSING.SCORE_THRESH 0.0"
    train_openpcdet(shell, "", "kitti_models/pointpillar", options)


@pytest.fixture(scope="module")
def bevfusion(patched):
    shell = patched("mmdet3d", "v1.2.0", "BEVFusion/bevfusion.patch")
    # mmdet3d 1.2 refuses the releases in our requirements.
    shell.run("python -m pip install --no-deps --target .. mmdet==3.1.0 mmcv-lite==2.0.1")
    # The patch opens this library of CANN's only to see whether it has that name.
    shell.run("mkdir lib64\ncc -shared -o lib64/libopapi.so -xc - <<< 'int aclnnIndexAddV2;'")
    shell.variables["ASCEND_HOME_PATH"] = str(shell.folder)
    add_nuscenes_for_mmdet3d(shell)
    return shell


LIDAR_OPS = "Voxelization SubMConv3d SparseConv3d npu_assign_target_of_single_head"


@pytest.mark.slow
def test_bevfusion_with_lidar(bevfusion):
    train_mmdet3d(bevfusion, LIDAR_OPS, BEVFUSION.format("lidar"))


def test_bevfusion_with_lidar_and_cameras(bevfusion):
    training, validation = "train_dataloader.dataset.dataset", "val_dataloader.dataset"
    train_mmdet3d(
        bevfusion,
        f"{LIDAR_OPS} bev_pool_v3 npu_index_select npu_batch_matmul",
        BEVFUSION.format("lidar-cam"),
        "model.img_backbone.init_cfg=None",
        # Images of half the height and width.
        "model.view_transform.image_size=128,352",
        "model.view_transform.feature_size=16,44",
        f"{training}.pipeline.4.final_dim=128,352",
        f"{training}.pipeline.4.resize_lim=0.19,0.275",
        f"{validation}.pipeline.3.final_dim=128,352",
        f"{validation}.pipeline.3.resize_lim=0.24,0.24",
    )


@pytest.mark.slow
def test_fcos3d(patched):
    """Its other patch, for mmdet, only removes a check on mmcv's version that ours passes."""
    shell = patched("mmdet3d", "fe25f7a51d36e3702f961e198894580d83c4387b", "FCOS3D/mmdet3d.patch")
    add_nuscenes_for_mmdet3d(shell)
    train_mmdet3d(
        shell,
        "modulated_deform_conv2d",
        "configs/fcos3d/fcos3d_r101-caffe-dcn_fpn_head-gn_8xb2-1x_nus-mono3d.py",
        "model.backbone.init_cfg=[]",  # None would scale each residual branch by zero
        "model.test_cfg.score_thr=0",
        "model.test_cfg.nms_pre=20",
        # Smaller images. The stock transform for training would not scale the camera with them.
        "train_dataloader.dataset.pipeline.2.type=Resize3D",
        "train_dataloader.dataset.pipeline.2.scale=(800,450)",
        "val_dataloader.dataset.pipeline.1.scale_factor=0.25",
    )
