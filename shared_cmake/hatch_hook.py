"""The hatchling build hook of every package: runs CMake and puts the kernels in the wheel."""

import os
import shlex
import shutil
import subprocess
import sysconfig
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


def _runs(tool: str) -> bool:
    """PATH is not enough: a pip-installed tool cannot import itself in an isolated build."""
    path = shutil.which(tool)
    return bool(path and subprocess.run([path, "--version"], capture_output=True).returncode == 0)


class KernelBuildHook(BuildHookInterface[Any]):
    def dependencies(self) -> list[str]:
        return [tool for tool in ("cmake", "ninja") if not _runs(tool)]

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        module = self.metadata.name.removeprefix("driving-ops-").replace("-", "_")
        destination = f"driving_ops/{module}/_lib"
        self._scratch = TemporaryDirectory()
        if version == "editable":
            self._build(Path(self.root, "src", destination))
        else:
            libraries = Path(self._scratch.name, "lib")
            self._build(libraries)
            build_data["force_include"][str(libraries)] = destination
        # The kernels use neither Python's nor torch's ABI, so only the platform is named.
        platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data["tag"] = f"py3-none-{platform}"
        build_data["pure_python"] = False

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()

    def _build(self, libraries: Path) -> None:
        build = Path(self._scratch.name, "build")
        options = shlex.split(os.environ.get("CMAKE_ARGS", ""))
        jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", str(os.cpu_count()))
        subprocess.run(["cmake", "-GNinja", "-S", self.root, "-B", build, *options], check=True)
        subprocess.run(["cmake", "--build", build, "--parallel", jobs], check=True)
        subprocess.run(["cmake", "--install", build, "--prefix", libraries], check=True)
