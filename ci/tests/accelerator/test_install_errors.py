"""The first use of an accelerator says what is wrong with the installation."""

import re
import sys
from importlib.metadata import PackageNotFoundError
from types import ModuleType, SimpleNamespace

import pytest
from runtime.accelerator.device import require_triton

from ci.workspace import ROOT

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
    ("cann", "working"),
    [
        ("9.0.0", ["3.2.1"]),
        ("9.0.0-beta.2", ["3.2.1"]),
        ("9.1.0", ["3.2.2"]),
        ("9.2.0", ["3.6.0", "3.2.2.post2"]),
    ],
)
def test_a_pair_known_to_fail_names_the_releases_that_work(install, cann, working):
    install(cann, "3.2.0")
    with pytest.raises(ImportError, match=f"3.2.0 does not work with CANN {cann}") as refusal:
        require_triton.__wrapped__(NPU)
    advice = re.search("needs (.*) PyPI", str(refusal.value))[1]
    assert re.findall(r"\b3\.\d\.\d(?:\.post\d)?", advice) == working
    for release in working:
        install(cann, release)
        require_triton.__wrapped__(NPU)


def test_the_refusal_gives_the_commands_of_the_manual(install):
    install("9.2.0", "3.2.0")
    with pytest.raises(ImportError) as refusal:
        require_triton.__wrapped__(NPU)
    manual = (ROOT / "docs/backends.md").read_text().replace("$TRITON_ASCEND", "<version>")
    commands = re.findall("`(.+?)`", str(refusal.value))
    assert commands
    assert [command for command in commands if command not in manual] == []


@pytest.mark.parametrize("cann", ["8.5.0", "8.3.RC1", "9.10.0", ""])
def test_an_older_or_unknown_cann_is_let_through(install, cann):
    install(cann, "3.2.0")
    assert require_triton.__wrapped__(NPU) is None


@pytest.mark.parametrize("cann", ["8.5.0", "9.0.0", "9.1.0", "9.2.0"])
@pytest.mark.parametrize(
    "release", ["3.2.0rc4", "3.2.0+gitebf84986", "3.2.1", "3.2.2", "3.6.0", "3.6.0.post2"]
)
def test_a_release_not_known_to_fail_is_let_through(install, cann, release):
    install(cann, release)
    assert require_triton.__wrapped__(NPU) is None


def test_an_ascend_backend_from_another_distribution_is_let_through(install, monkeypatch):
    def version(name):
        raise PackageNotFoundError(name)

    install("9.2.0", None)
    monkeypatch.setattr("importlib.metadata.version", version)
    assert require_triton.__wrapped__(NPU) is None
