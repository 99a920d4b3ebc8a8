import pytest

from ci.workspace import OPS, PACKAGES, Package
from driving_ops_testing.installed import installed_modules


@pytest.fixture(params=[name for name in PACKAGES if Package(name).module in installed_modules()])
def package(request):
    return Package(request.param)


@pytest.fixture
def op_package(package):
    return package if package.op in OPS else pytest.skip("has no kernels")
