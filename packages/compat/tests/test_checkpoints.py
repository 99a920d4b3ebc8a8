"""The libraries' own loaders, with `weights_only` left on."""

import logging
import pickle
import zipfile
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import torch
from mmengine.logging import HistoryBuffer
from mmengine.runner.checkpoint import CheckpointLoader

PLAIN_DATA = [
    *(np.float64(0.5), np.int32(3), np.bool_(True), np.str_("Car"), np.str_("")),
    *(np.arange(6, dtype=">f4").reshape(2, 3).T, np.array(["Car", "Cyclist"]), np.zeros(0)),
]


class Call:
    """Is unpickled by calling `function`."""

    def __init__(self, function, *arguments):
        self.function, self.arguments = function, arguments

    def __reduce__(self):
        return self.function, self.arguments


@pytest.fixture(params=["mmengine", "OpenPCDet"])
def load(request):
    """Reads a file through the library, and gives its "model_state"."""
    if request.param == "mmengine":
        return lambda path: CheckpointLoader.load_checkpoint(str(path))["model_state"]
    request.getfixturevalue("openpcdet")

    class Detector(import_module("pcdet.models.detectors").Detector3DTemplate):
        def __init__(self, path):
            torch.nn.Module.__init__(self)
            self.load_params_with_optimizer(path, logger=logging.root)

        def _load_state_dict(self, state, strict):
            self.state = state

    return lambda path: Detector(path).state


@pytest.fixture
def saved(tmp_path):
    def save(state):
        torch.save({"model_state": state}, tmp_path / "epoch_1.pth")
        return tmp_path / "epoch_1.pth"

    return save


def as_numpy_2_writes_it(path):
    with zipfile.ZipFile(path) as file:
        entries = {name: file.read(name) for name in file.namelist()}
    with zipfile.ZipFile(path, "w") as file:
        for name, data in entries.items():
            file.writestr(name, data.replace(b"numpy.core.", b"numpy._core."))
    return path


@pytest.mark.parametrize("rewrite", [Path, as_numpy_2_writes_it])
def test_numpys_numbers_and_strings_load(load, saved, rewrite):
    loaded = load(rewrite(saved(PLAIN_DATA)))
    np.testing.assert_equal(loaded, PLAIN_DATA)
    assert list(map(type, loaded)) == list(map(type, PLAIN_DATA))


def test_mmengines_logs_load(saved):
    path = saved(HistoryBuffer([1.0, 3.0], [1, 1]))
    assert CheckpointLoader.load_checkpoint(str(path))["model_state"].statistics("mean") == 2


@pytest.mark.parametrize(
    "content",
    [
        Call(print, "ran"),
        Call(getattr, HistoryBuffer, "__init__"),
        Call(getattr, torch.Tensor, "mean"),
        Call(np.ndarray, (1,), "O", bytes(8)),
        Call(np.dtype, "O"),
        np.array([None]),
    ],
    ids=["a call", "another attribute", "another owner", "raw pointers", "their dtype", "objects"],
)
def test_anything_else_is_refused(load, saved, content):
    with pytest.raises(pickle.UnpicklingError):
        load(saved(content))


def test_torchs_own_loader_stays_as_it_was(load, saved):
    with torch.serialization.safe_globals([np.dtype]):
        before = set(torch.serialization.get_safe_globals())
        load(saved(PLAIN_DATA))
        assert set(torch.serialization.get_safe_globals()) == before
    with pytest.raises(pickle.UnpicklingError):
        torch.load(saved(PLAIN_DATA))
