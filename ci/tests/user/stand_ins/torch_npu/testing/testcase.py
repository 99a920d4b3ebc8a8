"""The base class of DrivingSDK's tests, with torch_npu's seed and tolerances."""

import random
import unittest
from collections.abc import Sequence

import numpy as np
import torch

run_tests = unittest.main


def _array(values):
    return values.detach().numpy() if torch.is_tensor(values) else np.asarray(values)


class TestCase(unittest.TestCase):
    def setUp(self):
        torch.manual_seed(666)
        random.seed(666)

    def assertRtolEqual(self, x, y, prec=1e-4, prec16=1e-3):
        """All but a share `prec` of the numbers are within `prec`, absolutely or else relatively.

        Unlike in torch_npu, sequences must be equally long, and booleans are compared too.
        """
        if isinstance(x, Sequence) and isinstance(y, Sequence):
            for one, other in zip(x, y, strict=True):
                self.assertRtolEqual(one, other, prec, prec16)
            return
        x, y = _array(x), _array(y)
        assert (x.shape, x.dtype) == (y.shape, y.dtype), f"{x.shape} {x.dtype}, {y.shape} {y.dtype}"
        if np.array_equal(x, y):  # which takes far less memory than the rest
            return
        assert x.dtype != bool, "booleans differ"
        tolerance, tiny = (prec16, 6e-8) if x.dtype == np.float16 else (prec, 1e-9)
        assert np.array_equal(np.isnan(x), np.isnan(y)), "NaN is in other places"
        error = np.where(np.isnan(x), 0, np.abs(x - y))
        relative = error / (np.maximum(np.abs(x), np.abs(y)) + tiny)
        close = max(np.count_nonzero(each <= tolerance) for each in (error, relative))
        if x.size - close > x.size * tolerance:
            self.fail(f"{x.size - close} of {x.size} numbers differ, by up to {error.max()}")
