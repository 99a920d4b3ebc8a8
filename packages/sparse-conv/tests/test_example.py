import runpy
from pathlib import Path

import pytest


@pytest.mark.integration
def test_the_loss_falls(backend):
    example = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "sparse_unet.py"))
    losses = example["train"](50, str(backend.device))
    # Knowing only how common boxes are gives over 0.6.
    assert max(losses[-5:]) < 0.35 < 0.6 < losses[0]
