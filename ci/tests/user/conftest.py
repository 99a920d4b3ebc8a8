import os
from pathlib import Path

import pytest


def pytest_addoption(parser):
    parser.addoption("--environment", type=Path, help="where the requirements were installed")


@pytest.fixture(scope="session")
def variables(pytestconfig):
    """Those of a shell that has activated the environment, and knows nothing of these tests."""
    programs = pytestconfig.getoption("environment") / "bin"
    kept = {name: os.environ[name] for name in ("HOME", "LANG", "TMPDIR") if name in os.environ}
    return {**kept, "PATH": f"{programs}:/usr/bin:/bin"}


@pytest.fixture
def trained(recipe):
    for step in ("Prepare", "Train and validate", "Resume"):
        recipe.step(step)
    return recipe
