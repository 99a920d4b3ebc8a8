"""OpenPCDet writes data, logs and bytecode into its checkout, so tests work in a copy."""

import shutil

from kitti_depth_tree import write_kitti_with_depth
from kitti_tree import write_kitti
from nuscenes_tree import write_nuscenes
from recipe import LAUNCHER, Recipe, checkout
from waymo_processed_tree import write_waymo


def recipe_in_copy(folder, variables):
    built = shutil.ignore_patterns("*.so", "version.py")
    for part in ("pcdet", "tools"):
        shutil.copytree(checkout("OpenPCDet") / part, folder / part, ignore=built)
    return Recipe("OpenPCDet", folder, variables)


def _convert(recipe, name, options):
    config = f"tools/cfgs/dataset_configs/{name}_dataset.yaml"
    module = f"pcdet.datasets.{name}.{name}_dataset"
    recipe.run(f"{LAUNCHER} --cpu -m {module} --cfg_file {config} {options}")


def add_kitti(recipe):
    write_kitti(recipe.folder / "data/kitti")
    recipe.step("Prepare")


def add_kitti_with_depth(recipe):
    write_kitti_with_depth(recipe.folder / "data/kitti")
    recipe.step("Prepare")


def add_nuscenes(recipe):
    write_nuscenes(recipe.folder / "data/nuscenes/v1.0-mini")
    _convert(recipe, "nuscenes", "--version v1.0-mini --with_cam")


def add_waymo(recipe):
    write_waymo(recipe.folder / "data/waymo")
    _convert(recipe, "waymo", "--func create_waymo_gt_database")
