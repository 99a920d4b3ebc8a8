"""Each way to install, into a fresh environment, used from outside the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from ci.workspace import OPS, ROOT, Package

# Optimisation is most of a build's time and no part of what is tested here.
QUICK_BUILD = {"CMAKE_ARGS": "-DCMAKE_BUILD_TYPE=None"}


class User:
    """A virtual environment that borrows torch and pip from the one running the tests."""

    def __init__(self, folder):
        self.folder = folder
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
        (self.site,) = folder.glob("lib/python*/site-packages")
        (self.site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))

    def python(self, *arguments):
        environment = {**os.environ, **QUICK_BUILD, "PYTHONPATH": ""}
        command = [self.folder / "bin/python", *arguments]
        return subprocess.check_output(command, cwd=self.folder, env=environment, text=True)

    def pip(self, *arguments):
        self.python("-m", "pip", "--no-cache-dir", *arguments)

    def working_ops(self):
        """The ops that are installed, each shown to work by running its README's code."""
        readmes = {Package(op).module: str(Package(op).folder / "README.md") for op in OPS}
        script = f"""
import sys
from pathlib import Path
sys.path.append({str(ROOT / "packages/_shared/testing")!r})
from driving_ops_testing.documents import run_python_blocks
from driving_ops_testing.installed import installed_modules
print(*[name for name in installed_modules() if run_python_blocks(Path({readmes}[name]))])
"""
        modules = self.python("-c", script).splitlines()[-1].split()
        return [op for op in OPS if Package(op).module in modules]


@pytest.fixture
def user(tmp_path):
    return User(tmp_path / "environment")


@pytest.fixture
def clone(tmp_path):
    """A repository whose one commit is the working tree."""
    folder = tmp_path / "clone"
    for name in git(ROOT, "ls-files", "-co", "--exclude-standard").splitlines():
        if os.path.lexists(ROOT / name):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name, follow_symlinks=False)
    git(folder, "init")
    commit(folder)
    return folder


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    return subprocess.check_output(["git", *identity, *arguments], cwd=folder, text=True).strip()


def commit(folder):
    git(folder, "add", "--all")
    git(folder, "commit", "--message=Snapshot")


def replace_in(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def built(op, pattern):
    (path,) = (ROOT / "dist" / op).glob(pattern)
    return path


def test_path(user, clone):
    user.pip("install", clone / "packages/group-points")
    shutil.rmtree(clone)
    assert user.working_ops() == ["group-points"]


def test_sdist(user):
    user.pip("install", built("roiaware-pool3d", "*.tar.gz"))
    assert user.working_ops() == ["roiaware-pool3d"]


def test_editable_beside_a_wheel(user, clone):
    user.pip("install", built("bev-pool", "*.whl"), "--editable", clone / "packages/voxelize")
    assert user.working_ops() == ["bev-pool", "voxelize"]
    location = user.python("-c", "import driving_ops.voxelize as op; print(op.__file__)")
    assert Path(location.strip()).parent == Package("voxelize", clone).source


def test_wheels_uninstall_independently(user):
    user.pip("install", *(built(op, "*.whl") for op in OPS))
    assert user.working_ops() == OPS
    user.pip("uninstall", "--yes", f"driving-ops-{OPS[0]}")
    assert user.working_ops() == OPS[1:]


def test_downstream_project_with_two_ops_from_different_commits(user, clone, tmp_path):
    def reference(op):
        revision = git(clone, "rev-parse", "HEAD")
        url = f"git+file://localhost{clone}@{revision}"  # older pip wants a host
        return f"driving-ops-{op} @ {url}#subdirectory=packages/{op}"

    older = reference("bev-pool")
    # The later commit changes the layout of every call across the C boundary.
    headers = clone / "common_csrc/include/driving_ops"
    replace_in(headers / "tensor.h", "kMaxDims = 6", "kMaxDims = 7")
    replace_in(headers / "entry.h", "sizeof(Tensor) == 120", "sizeof(Tensor) == 136")
    replace_in(clone / "packages/_shared/runtime/native.py", "_MAX_DIMS = 6", "_MAX_DIMS = 7")
    commit(clone)

    project = tmp_path / "detector"
    project.mkdir()
    (project / "detector.py").write_text("from driving_ops import bev_pool, roiaware_pool3d\n")
    (project / "pyproject.toml").write_text(f"""
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
[project]
name = "detector"
version = "1"
dependencies = {[older, reference("roiaware-pool3d")]}
[tool.hatch]
metadata.allow-direct-references = true
build.include = ["detector.py"]
""")
    user.pip("install", project)
    user.python("-c", "import detector")
    assert user.working_ops() == ["bev-pool", "roiaware-pool3d"]
