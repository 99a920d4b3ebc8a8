import runpy
from pathlib import Path
from statistics import mean

import pytest


@pytest.mark.integration
def test_the_box_head_learns(backend):
    example = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "box_head.py"))
    losses = example["train"](100, str(backend.device))
    assert mean(losses[-10:]) < 0.6 * mean(losses[:10])
