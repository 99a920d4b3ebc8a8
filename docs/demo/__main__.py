"""Runs the four ops on a scan, else on the samples in DRIVING_OPS_DATA, else on a simulation."""

import argparse
from pathlib import Path

from . import model, picture
from .scene import load

parser = argparse.ArgumentParser(prog="ci/nox -s demo --", description=__doc__)
parser.add_argument("scan", nargs="?", type=Path, help="a .npy, a .pcd, or a .bin of float32 rows")
parser.add_argument("--columns", type=int, help="a .bin's values a row, unless 4 or 5")
parser.add_argument("--output", type=Path, default=Path("build/demo.png"))
options = parser.parse_args()
try:
    scene = load(options.scan, options.columns)
except (OSError, ValueError) as error:
    parser.error(str(error))

print(f"Scene: {scene.source}")
options.output.parent.mkdir(parents=True, exist_ok=True)
picture.save(
    options.output,
    scene,
    model.pillars(scene.points),
    model.camera_map(scene.views),
    model.box_cells(scene.points, scene.boxes),
    model.neighbourhoods(scene.points),
)
print(f"Saved {options.output}")
