import os
import sys
from pathlib import Path

import pytest

sys.path += [str(Path(__file__).parents[3] / "packages" / "_shared"), str(Path(__file__).parent)]


@pytest.fixture(scope="session")
def installed_driver(tmp_path_factory):
    import triton
    from drivers import AscendDriver, CudaDriver

    folder = tmp_path_factory.mktemp("driver")
    os.environ["TRITON_CACHE_DIR"] = str(folder / "cache")
    driver = (AscendDriver if "ascend" in triton.backends.backends else CudaDriver)(folder)
    driver.activate()
    return driver


@pytest.fixture
def driver(installed_driver):
    installed_driver.started.clear()
    return installed_driver
