"""Runs one of DrivingSDK's test modules, and writes each test's error, or null, to a JSON file.

run_driving_sdk_tests.py MODULE RESULTS [TEST_TO_LEAVE_OUT ...]
"""

import json
import sys
import unittest
from importlib import import_module
from pathlib import Path

import numpy as np
import torch
import torch_npu  # noqa: F401


def copy_on_transfer():
    """Otherwise a test's two sides would be one tensor, with one gradient, and could not differ."""
    to = torch.Tensor.to

    def copying_to(tensor, *arguments, **keywords):
        device = keywords.get("device", arguments[0] if arguments else None)
        moved = to(tensor, *arguments, **keywords)
        return moved.clone() if isinstance(device, str) and device.startswith("npu") else moved

    torch.Tensor.to = copying_to
    torch.Tensor.npu = lambda tensor: tensor.clone()


def load(module):
    # The tests are skipped by the name of the chip, and no one name would let them all run.
    unittest.skipIf = lambda condition, reason: lambda test: test
    np.random.seed(0)
    suites = unittest.defaultTestLoader.loadTestsFromModule(import_module(module))
    return [test for suite in suites for test in suite]


def name(test):
    return test.id().rpartition(".")[2].removeprefix("test_")


def error_of(test):
    np.random.seed(0)  # which most of the tests draw from, and few seed
    result = unittest.TestResult()
    unittest.TestSuite([test]).run(result)
    problems = [*result.errors, *result.failures, *result.skipped]
    return "\n".join(text for _, text in problems) or None


if __name__ == "__main__":
    module, results, *left_out = sys.argv[1:]
    copy_on_transfer()
    tests = load(module)
    errors = {name(test): error_of(test) for test in tests if name(test) not in left_out}
    assert len(errors) + len(left_out) == len(tests), "a name is repeated, or is that of no test"
    Path(results).write_text(json.dumps(errors))
