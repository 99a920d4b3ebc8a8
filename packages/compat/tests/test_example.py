import re
import runpy
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.integration


@pytest.mark.parametrize(
    ("steps", "least_iou"), [(20, 0.3), pytest.param(80, 0.85, marks=pytest.mark.slow)]
)
def test_the_example_learns_and_draws(steps, least_iou, tmp_path, monkeypatch, capsys):
    picture = tmp_path / "cars.png"
    monkeypatch.setattr(sys, "argv", ["", f"--steps={steps}", f"--output={picture}"])
    runpy.run_path(str(Path(__file__).parents[1] / "examples/learn_cars.py"), run_name="__main__")
    assert float(re.findall(r"IoU (\S+)", capsys.readouterr().out)[0]) >= least_iou
    assert picture.read_bytes().startswith(b"\x89PNG")
