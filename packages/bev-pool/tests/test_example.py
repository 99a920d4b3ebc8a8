import runpy
from pathlib import Path
from statistics import mean

import pytest


@pytest.mark.integration
def test_the_segmenter_learns(backend):
    example = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "bev_segmenter.py"))
    losses = example["train"](80, str(backend.device))
    # Ignoring the images and predicting each cell's share of obstacles gives about 0.14.
    assert mean(losses[-10:]) < 0.1 < mean(losses[:10])
