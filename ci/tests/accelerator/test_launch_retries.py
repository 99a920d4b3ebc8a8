from unittest.mock import Mock

import pytest
import torch
from runtime.accelerator.launch import launch
from runtime.accelerator.tiling import Split

pytestmark = pytest.mark.accelerator_only

CRASH = RuntimeError("[ConvertTritonIRToLinalgIR] encounters error")


def test_a_crash_of_the_ascend_front_end_is_retried(backend):
    start = Mock(side_effect=[CRASH, CRASH, None])
    launch({(1,): start}, Split(1, 1, 1), values=torch.ones(1, device=backend.device))
    assert start.call_count == 3


@pytest.mark.parametrize(("error", "tries"), [(CRASH, 4), (RuntimeError("ub overflow"), 1)])
def test_a_lasting_error_is_raised(backend, error, tries):
    start = Mock(side_effect=error)
    with pytest.raises(RuntimeError):
        launch({(1,): start}, Split(1, 1, 1), values=torch.ones(1, device=backend.device))
    assert start.call_count == tries
