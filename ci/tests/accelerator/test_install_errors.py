"""The first use of an accelerator says what is wrong with the installation."""

import sys
from types import ModuleType, SimpleNamespace

import pytest
from runtime.accelerator.device import require_triton

NPU = SimpleNamespace(type="npu")


@pytest.mark.parametrize(("kind", "remedy"), [("npu", "triton-ascend"), ("cuda", "`triton`")])
def test_missing_triton_says_what_to_install(monkeypatch, kind, remedy):
    for module in ("triton", "triton.backends.ascend"):
        monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=f"install.*{remedy}"):
        require_triton.__wrapped__(SimpleNamespace(type=kind))


@pytest.fixture
def install(monkeypatch):
    def pose(cann, triton_ascend):
        utilities = ModuleType("utils")
        utilities.get_cann_version = lambda: cann
        monkeypatch.setitem(sys.modules, "torch_npu.npu.utils", utilities)
        monkeypatch.setitem(sys.modules, "triton.backends.ascend", ModuleType("ascend"))
        monkeypatch.setattr("importlib.metadata.version", {"triton-ascend": triton_ascend}.get)

    return pose


@pytest.mark.parametrize(
    ("cann", "failing", "working"), [("9.0.0", "3.2.0", "3.2.1"), ("9.1.0", "3.2.0rc4", "3.2.2")]
)
def test_a_pair_known_to_fail_names_the_one_that_works(install, cann, failing, working):
    install(cann, failing)
    with pytest.raises(ImportError, match=f"{failing} does not work with CANN {cann}.*{working}"):
        require_triton.__wrapped__(NPU)
    install(cann, working)
    require_triton.__wrapped__(NPU)


@pytest.mark.parametrize("cann", ["8.5.0", "8.3.RC1", ""])
def test_an_older_or_unknown_cann_is_let_through(install, cann):
    install(cann, "3.2.0")
    assert require_triton.__wrapped__(NPU) is None
