import runpy
from pathlib import Path

import pytest


@pytest.mark.integration
def test_the_loss_falls(backend):
    example = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "align_frames.py"))
    losses = example["train"](50, str(backend.device))
    assert max(losses[-5:]) < 0.1 < 0.7 < losses[0]
