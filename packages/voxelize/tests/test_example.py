import runpy
from pathlib import Path

import pytest


@pytest.mark.integration
def test_the_loss_falls(backend):
    example = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "point_pillars.py"))
    losses = example["train"](40, str(backend.device))
    # Knowing only how rare cars are gives 0.23.
    assert losses[-1] < 0.1 < losses[0]
