from unittest.mock import MagicMock, Mock

import pytest
import torch
from runtime.accelerator.launch import launch
from runtime.accelerator.tiling import Split

pytestmark = pytest.mark.accelerator_only

CRASH = RuntimeError("[ConvertTritonIRToLinalgIR] encounters error")


@pytest.fixture
def launch_with(backend, kernels):
    def run(start):
        kernel = MagicMock(fn=kernels.sum_pairs.fn)
        kernel.__getitem__.return_value = start
        launch(kernel, Split(1, 1, 1), values=torch.ones(4, device=backend.device))

    return run


def test_a_crash_of_the_ascend_front_end_is_retried(launch_with):
    start = Mock(side_effect=[CRASH, CRASH, None])
    launch_with(start)
    assert start.call_count == 3


@pytest.mark.parametrize(("error", "tries"), [(CRASH, 4), (RuntimeError("ub overflow"), 1)])
def test_a_lasting_error_is_raised(launch_with, error, tries):
    start = Mock(side_effect=error)
    with pytest.raises(RuntimeError):
        launch_with(start)
    assert start.call_count == tries
