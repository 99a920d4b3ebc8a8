import pytest

from ci.workspace import OPS, Package
from driving_ops_testing.installed import installed_modules


@pytest.fixture(params=[op for op in OPS if Package(op).module in installed_modules()])
def package(request):
    return Package(request.param)
