"""A training step and a prediction with each of OpenPCDet's families, from its stock config."""

from functools import cache

import pytest
from openpcdet_checkout import (
    add_kitti,
    add_kitti_with_depth,
    add_nuscenes,
    add_waymo,
    recipe_in_copy,
)
from recipe import LAUNCHER, SCRIPTS, documented_as_run, figures

MODELS = {
    "PointPillar": "kitti_models/pointpillar",
    "PointRCNN": "kitti_models/pointrcnn",
    "CenterPoint": "nuscenes_models/cbgs_voxel01_res3d_centerpoint",
    "CaDDN": "kitti_models/CaDDN",
    "MPPNet": "waymo_models/mppnet_4frames",
    "SECOND": "kitti_models/second",
    "SECOND-IoU": "kitti_models/second_iou",
    "Part-A2": "kitti_models/PartA2",
    "PV-RCNN": "kitti_models/pv_rcnn",
    "VoxelNeXt": "nuscenes_models/cbgs_voxel0075_voxelnext",
    "TransFusion-L": "nuscenes_models/transfusion_lidar",
    "BEVFusion": "nuscenes_models/bevfusion",
    "PillarNet": "waymo_models/pillarnet",
    "Voxel R-CNN": "kitti_models/voxel_rcnn_car",
    "Focals Conv": "kitti_models/voxel_rcnn_car_focal_multimodal",
    "PV-RCNN++": "waymo_models/pv_rcnn_plusplus",
    "DSVT": "waymo_models/dsvt_pillar",
}
# Configs that call other ops than their family's does above.
VARIANTS = {
    "CenterPoint, dynamic pillars": "nuscenes_models/cbgs_dyn_pp_centerpoint",
    "Voxel R-CNN, dynamic voxels": "waymo_models/voxel_rcnn_with_centerhead_dyn_voxel",
    "DSVT, voxels": "waymo_models/dsvt_voxel",
}
ALWAYS_RUN = ("Part-A2", "Voxel R-CNN", "PV-RCNN++", "DSVT")
# By a config, or else by its folder.
DATA = {
    "kitti_models/CaDDN": add_kitti_with_depth,
    "kitti_models": add_kitti,
    "nuscenes_models": add_nuscenes,
    "waymo_models": add_waymo,
}


@pytest.fixture(scope="module")
def step(tmp_path_factory, variables):
    """Runs the script, which makes the checks. A data set is prepared when first needed."""

    @cache
    def prepared(add_data):
        recipe = recipe_in_copy(tmp_path_factory.mktemp("OpenPCDet"), variables)
        add_data(recipe)
        return recipe

    def run(config, options=""):
        recipe = prepared(DATA.get(config) or DATA[config.partition("/")[0]])
        script = f"{SCRIPTS}/step_openpcdet.py cfgs/{config}.yaml {options}"
        return recipe.run(f"cd tools\nPYTHONPATH=.:.. {LAUNCHER} --cpu {script}")

    return run


@pytest.mark.parametrize(
    "config",
    [
        pytest.param(config, id=name, marks=() if name in ALWAYS_RUN else pytest.mark.slow)
        for name, config in (MODELS | VARIANTS).items()
    ],
)
def test_a_model_trains_and_predicts(step, config):
    log = step(config)
    assert figures(r"\bloss: (\S+)", log)[0] > 0
    assert len(figures(r"\bboxes: (\d+)", log)) == 2


def test_the_docs_name_the_models_that_run():
    assert documented_as_run("OpenPCDet") == set(MODELS)


@pytest.mark.slow
def test_mppnet_predicts_end_to_end_from_its_memory_of_earlier_frames(step):
    log = step("waymo_models/mppnet_e2e_memorybank_inference", "--stream")
    assert len(figures(r"\bboxes: (\d+)", log)) == 3


@pytest.mark.slow
def test_pillarnets_kitti_config_cannot_predict(step):
    """A fault upstream: it has an anchor head, and the detector reads a centre head's boxes."""
    with pytest.raises(AssertionError, match=r"(?s)\bloss: .*KeyError: 'final_box_dicts'"):
        step("kitti_models/pillarnet")
