import runpy
from pathlib import Path
from statistics import mean

import pytest

EXAMPLE = Path(__file__).parents[1] / "examples" / "set_abstraction_classifier.py"


@pytest.mark.integration
def test_the_classifier_learns(backend):
    losses = runpy.run_path(str(EXAMPLE))["train"](40, str(backend.device))
    assert mean(losses[-5:]) < 0.7 * mean(losses[:5])
