"""A training step and a prediction with each of mmdet3d's families, from its stock config."""

import re
from functools import cache

import pytest
from indoor_trees import write_s3dis, write_scannet, write_sunrgbd
from kitti_tree import write_kitti
from nuscenes_tree import write_nuscenes
from recipe import LAUNCHER, SCRIPTS, Recipe, documented_as_run, figures, shell_blocks
from semantickitti_tree import write_semantickitti
from waymo_tree import write_waymo

MODELS = {
    "3DSSD": "3dssd/3dssd_4xb4_kitti-3d-car",
    "CenterPoint": "centerpoint/centerpoint_voxel01_second_secfpn_head-dcn_8xb4-cyclic-20e_nus-3d",
    "Cylinder3D": "cylinder3d/cylinder3d_4xb4-3x_semantickitti",
    "DGCNN": "dgcnn/dgcnn_4xb32-cosine-100e_s3dis-seg_test-area5",
    "Dynamic voxelization": "dynamic_voxelization/second_dv_secfpn_8xb6-80e_kitti-3d-car",
    "FCAF3D": "fcaf3d/fcaf3d_2xb8_scannet-3d-18class",
    "FCOS3D": "fcos3d/fcos3d_r101-caffe-dcn_fpn_head-gn_8xb2-1x_nus-mono3d",
    "FreeAnchor": "free_anchor/pointpillars_hv_fpn_head-free-anchor_sbn-all_8xb4-2x_nus-3d",
    "Group-Free-3D": "groupfree3d/groupfree3d_head-L6-O256_4xb8_scannet-seg",
    "H3DNet": "h3dnet/h3dnet_8xb3_scannet-seg",
    "ImVoteNet": "imvotenet/imvotenet_stage2_8xb16_sunrgbd-3d",
    "ImVoxelNet": "imvoxelnet/imvoxelnet_8xb4_kitti-3d-car",
    "MinkUNet": "minkunet/minkunet34_w32_spconv_8xb2-laser-polar-mix-3x_semantickitti",
    "MonoFlex": None,  # mmdet3d has no config for it
    "MV-FCOS3D++": "mvfcos3d/multiview-fcos3d_r101-dcn_8xb2_waymoD5-3d-3class",
    "MVXNet": "mvxnet/mvxnet_fpn_dv_second_secfpn_8xb2-80e_kitti-3d-3class",
    "PAConv": "paconv/paconv_ssg-cuda_8xb8-cosine-200e_s3dis-seg",
    "Part-A2": "parta2/parta2_hv_secfpn_8xb2-cyclic-80e_kitti-3d-3class",
    "PGD": "pgd/pgd_r101-caffe_fpn_head-gn_4xb3-4x_kitti-mono3d",
    "PointRCNN": "point_rcnn/point-rcnn_8xb2_kitti-3d-3class",
    "PointNet++": "pointnet2/pointnet2_ssg_2xb16-cosine-50e_s3dis-seg",
    "PointPillars": "pointpillars/pointpillars_hv_secfpn_8xb6-160e_kitti-3d-3class",
    "PV-RCNN": "pv_rcnn/pv_rcnn_8xb2-80e_kitti-3d-3class",
    "RegNet": "regnet/pointpillars_hv_regnet-400mf_secfpn_sbn-all_8xb4-2x_nus-3d",
    "SA-SSD": "sassd/sassd_8xb6-80e_kitti-3d-3class",
    "SECOND": "second/second_hv_secfpn_8xb6-80e_kitti-3d-3class",
    "SMOKE": "smoke/smoke_dla34_dlaneck_gn-all_4xb8-6x_kitti-mono3d",
    "SPVCNN": "spvcnn/spvcnn_w16_8xb2-amp-15e_semantickitti",
    "SSN": "ssn/ssn_hv_secfpn_sbn-all_16xb2-2x_nus-3d",
    "VoteNet": "votenet/votenet_8xb16_sunrgbd-3d",
}
# Configs that call other ops than their family's does above, or train through them.
VARIANTS = {
    "CenterPoint, pillars": "centerpoint/centerpoint_pillar02_second_secfpn_8xb4-cyclic-20e_nus-3d",
    "Dynamic pillars": "dynamic_voxelization/pointpillars_dv_secfpn_8xb6-160e_kitti-3d-car",
    "ImVoteNet, image stage": "imvotenet/imvotenet_faster-rcnn-r50_fpn_4xb2_sunrgbd-3d",
    "ImVoxelNet, indoors": "imvoxelnet/imvoxelnet_2xb4_sunrgbd-3d-10class",
    "PAConv, plain": "paconv/paconv_ssg_8xb8-cosine-150e_s3dis-seg",
}
BLOCKED = {
    "DGCNN": r"ValueError: xyz must have 3 columns, got shape \[1, 4096, 64\]",
    "FCAF3D": r"ImportError: .* install MinkowskiEngine",
    "SA-SSD": r"ValueError: target must have 3 columns, got shape \[1, \d+, 4\]",
    "SPVCNN": r"AssertionError: .* install Torchsparse",
}
ALWAYS_RUN = ("CenterPoint", "ImVoteNet", "MVXNet", "PAConv", "Part-A2")
# By the word in a config's name: the data set, its writer, and the options of its converter.
DATA = {
    "kitti": ("kitti", write_kitti, "--with-plane"),
    "nus": ("nuscenes", write_nuscenes, "--version v1.0-mini"),
    "s3dis": ("s3dis", write_s3dis, ""),
    "scannet": ("scannet", write_scannet, ""),
    "semantickitti": ("semantickitti", write_semantickitti, ""),
    "sunrgbd": ("sunrgbd", write_sunrgbd, ""),
    "waymo": ("waymo", write_waymo, None),
}
# SMOKE's backbone, neck and data, which MonoFlex shares, under a head of MonoFlex's sizes.
MONOFLEX = f"""
_base_ = "configs/{MODELS["SMOKE"]}.py"
model = dict(
    bbox_head=dict(
        _delete_=True,
        type="MonoFlexHead",
        num_classes=3,
        in_channels=64,
        feat_channels=64,
        stacked_convs=0,
        use_edge_fusion=True,
        edge_fusion_inds=[(1, 0)],
        edge_heatmap_ratio=0.125,
        group_reg_dims=[[4], [2], [20], [3], [3], [8, 8], [1], [1]],
        cls_branch=[256],
        reg_branch=[[256]] * 8,
        bbox_coder=dict(
            type="MonoFlexCoder",
            depth_mode="exp",
            base_depth=(26, 16),
            depth_range=(0.1, 100),
            combine_depth=True,
            uncertainty_range=(-10, 10),
            base_dims=[(4, 1.5, 1.6, 0.4, 0.1, 0.1)] * 3,
            dims_mode="linear",
            multibin=True,
            num_dir_bins=4,
            bin_centers=(0, 1.57, 3.14, -1.57),
            bin_margin=0.5,
            code_size=7,
        ),
    )
)
"""


@pytest.fixture(scope="module")
def recipe(tmp_path_factory, variables):
    recipe = Recipe("mmdet3d", tmp_path_factory.mktemp("mmdet3d"), variables)
    recipe.run(shell_blocks("mmdet3d")[0])
    return recipe


@pytest.fixture(scope="module")
def step(recipe):
    """Runs the script, which makes the checks. A data set is prepared when first needed."""

    @cache
    def prepare(name, write, options):
        write(recipe.folder / "data" / name)
        if options is not None:
            places = f"--root-path data/{name} --out-dir data/{name} --extra-tag {name}"
            recipe.run(f"{LAUNCHER} {SCRIPTS}/prepare_mmdet3d_data.py {name} {places} {options}")

    def run(path):
        prepare(*DATA[re.search(f"_({'|'.join(DATA)})", path)[1]])
        return recipe.run(f"{LAUNCHER} --cpu {SCRIPTS}/step_mmdet3d.py {path}")

    return run


@pytest.mark.parametrize(
    "config",
    [
        pytest.param(config, id=name, marks=() if name in ALWAYS_RUN else pytest.mark.slow)
        for name, config in (MODELS | VARIANTS).items()
        if config and name not in BLOCKED
    ],
)
def test_a_model_trains_and_predicts(step, config):
    log = step(f"configs/{config}.py")
    assert figures(r"Stepped with a loss of (\S+)", log)[0] > 0
    assert len(figures(r"Predicted (\d+)", log)) == 1


def test_the_docs_name_the_models_that_run():
    assert documented_as_run("mmdet3d") == set(filter(MODELS.get, MODELS)) - set(BLOCKED)


@pytest.mark.slow
@pytest.mark.parametrize("name", BLOCKED)
def test_a_blocked_model_says_why(step, name):
    with pytest.raises(AssertionError, match=BLOCKED[name]):
        step(f"configs/{MODELS[name]}.py")


@pytest.mark.slow
def test_monoflex_cannot_initialise_its_head(recipe, step):
    """A fault upstream, and not the only one: the head's `loss` also calls itself."""
    (recipe.folder / "monoflex_kitti.py").write_text(MONOFLEX)
    with pytest.raises(AssertionError, match="'MonoFlexHead' object has no attribute 'cls_convs'"):
        step("monoflex_kitti.py")
