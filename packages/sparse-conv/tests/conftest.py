import pytest

from driving_ops_testing.compare import without_tf32


@pytest.fixture(autouse=True)
def _full_float32():
    with without_tf32():
        yield
