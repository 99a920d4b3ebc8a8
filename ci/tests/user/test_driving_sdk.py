"""DrivingSDK's own tests, unedited, on compat's ops. Only torch_npu is a stand-in."""

import json
import os
import re
import subprocess
from tempfile import TemporaryDirectory

import pytest
from driving_sdk_suite import FAILING, QUICK, SLOW, TOO_LARGE
from recipe import LAUNCHER, SCRIPTS, STAND_INS, checkout


@pytest.fixture
def launch(variables, tmp_path):
    def run(script, *arguments, path):
        with TemporaryDirectory() as cache:  # the tests store their data, by the gigabyte
            settings = {"MXDRIVING_CACHE_PATH": cache, "PYTHONDONTWRITEBYTECODE": "1"}
            done = subprocess.run(
                [*LAUNCHER.split(), "--cpu", SCRIPTS / script, *arguments],
                cwd=tmp_path,
                env={**variables, **settings, "PYTHONPATH": os.pathsep.join(map(str, path))},
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
        assert done.returncode == 0, done.stdout[-6000:]

    return run


@pytest.fixture
def errors_in(launch, tmp_path):
    """Gives the error of each test in a file, or None where it passed."""

    def run(file, left_out=()):
        results = tmp_path / "results.json"
        path = [STAND_INS, file.parent]
        launch("run_driving_sdk_tests.py", file.stem, results, *left_out, path=path)
        return json.loads(results.read_text())

    return run


@pytest.mark.parametrize(
    "op", [*QUICK.split(), *(pytest.param(op, marks=pytest.mark.slow) for op in SLOW.split())]
)
def test_their_tests(errors_in, op):
    file = checkout("DrivingSDK") / f"tests/torch/test_{op}.py"
    errors = errors_in(file, TOO_LARGE.get(op, "").split())
    assert errors, "no test ran"
    for name, pattern in FAILING.get(op, {}).items():
        assert re.search(pattern, errors.pop(name) or "it passed"), name
    assert not any(errors.values()), "\n".join(filter(None, errors.values()))


WRONG_ON_PURPOSE = """
import unittest
import torch
from torch_npu.testing.testcase import TestCase

class Test(TestCase):
    def test_close(self): self.assertRtolEqual(torch.ones(9), torch.ones(9) + 5e-5)
    def test_values(self): self.assertRtolEqual(torch.ones(9), torch.ones(9) + 2e-4)
    def test_half(self): self.assertRtolEqual(torch.ones(9).half(), torch.ones(9).half() + 2e-3)
    def test_nan(self): self.assertRtolEqual(torch.ones(9) * torch.nan, torch.ones(9))
    def test_shape(self): self.assertRtolEqual(torch.ones(9), torch.ones(1))
    def test_dtype(self): self.assertRtolEqual(torch.ones(9), torch.ones(9).double())

    @unittest.skipIf(True, "for another chip")
    def test_transfers_copy(self):
        zero = torch.zeros(1)
        zero.npu().add_(1), zero.to("npu").add_(1)
        self.assertRtolEqual(zero, torch.zeros(1))
"""


def test_the_stand_in_tells_wrong_results_from_right_ones(errors_in, tmp_path):
    (file := tmp_path / "test_wrong.py").write_text(WRONG_ON_PURPOSE)
    errors = errors_in(file)
    assert (errors.pop("close"), errors.pop("transfers_copy")) == (None, None)
    assert ["AssertionError" in error for error in errors.values()] == [True] * 5


@pytest.mark.parametrize(
    "stand_ins",
    [[], pytest.param([STAND_INS], marks=pytest.mark.slow)],
    ids=["without torch_npu", "with torch_npu"],
)
def test_their_patcher_applies_without_their_binary(launch, stand_ins):
    launch("apply_driving_sdk_patcher.py", path=[*stand_ins, checkout("DrivingSDK")])
