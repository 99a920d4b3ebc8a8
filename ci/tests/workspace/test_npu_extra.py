"""pip replaces an installed release that an extra excludes, and with it the match to CANN."""

import re

import pytest
from packaging.requirements import Requirement

from ci.workspace import OPS, Package

INSTALLED = {
    "triton-ascend": [
        "3.2.0",
        "3.2.0.dev20260322",  # two months newer than 3.2.0
        "3.2.2.post2",
        "3.6.0",
        "3.6.0.post2",
        "3.6.0+git6a29e111.dev20260821",
        "99.0.0",
    ],
    "torch-npu": ["2.6.0.post5", "2.7.1.post11", "2.10.0.post7", "2.13.0rc1", "2.14.0", "99.0.0"],
}


@pytest.mark.parametrize("name", INSTALLED)
@pytest.mark.parametrize("op", OPS)
def test_the_extra_keeps_what_is_installed(op, name):
    project = (Package(op).folder / "pyproject.toml").read_text()
    # Python 3.10 has no tomllib.
    (extra,) = re.findall(r"^npu = \[(.*?)\]$", project, re.MULTILINE | re.DOTALL)
    requirements = map(Requirement, re.findall(r'"(.+?)"', extra))
    (allowed,) = [each.specifier for each in requirements if each.name == name]
    assert set(allowed.filter(INSTALLED[name], prereleases=True)) == set(INSTALLED[name])
