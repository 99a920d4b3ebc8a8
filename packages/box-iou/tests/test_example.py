import runpy
from pathlib import Path

import pytest


@pytest.mark.integration
def test_the_loss_fits_the_boxes(backend):
    example = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "iou_loss.py"))
    history = example["train"](100, str(backend.device))
    assert history[0] < 0.5
    assert history[-1] > 0.8
