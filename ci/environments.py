"""The Python environments that nox sessions share.

torch is large, so the CPU, CUDA and NPU sessions share one environment. Our own packages and the
Tritons stay out of it: each gets a folder, and a session sees the folders that it names.
"""

import os
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import nox

from .folders import STATE, exclusive
from .workspace import ROOT, TESTING


def require(session: nox.Session, program: str, remedy: str) -> None:
    if not shutil.which(program):
        session.error(f"{program} is not on PATH: {remedy}")


def create_from_conda(session: nox.Session, prefix: Path, packages: Sequence[str]) -> None:
    require(session, "micromamba", "install it, to get packages from conda-forge")
    command = ["micromamba", "create", "-yp", str(prefix), "-c", "conda-forge", *packages]
    session.run(*command, silent=True, external=True)


class Environment:
    """The environment `name`, holding at least the named files of ci/requirements.

    It is a virtual environment, or one made of the `conda` packages if any are given.
    """

    def __init__(
        self, session: nox.Session, name: str, *requirements: str, conda: Sequence[str] = ()
    ) -> None:
        self._session, self.prefix = session, STATE / f"env-{name}"
        with exclusive(STATE / f"creating-{name}"):
            if not (self.prefix / ("conda-meta/history" if conda else "bin/pip")).exists():
                self._create(conda)
            wanted = [ROOT / f"ci/requirements/{file}.txt" for file in requirements]
            if not all(self._holds(file) for file in wanted):
                options = ["--no-compile", *(f"-r{file}" for file in wanted)]
                self.run("pip", "install", *options, silent=True)
                for file in wanted:
                    shutil.copy(file, self.prefix)

    def include(self, other: "Environment") -> None:
        """Makes the packages of `other` count as installed here, to save a second copy of torch."""
        own, included = (next(e.prefix.glob("lib/python*/site-packages")) for e in (self, other))
        (own / "included.pth").write_text(f"{included}\n")

    def run_as_user(self, *command: str) -> None:
        """Runs a program of the environment quietly, with none of our folders importable."""
        self.run(*command, env={"PYTHONPATH": ""}, silent=True)

    def run(
        self,
        *command: str | Path,
        sites: Sequence[Path] = (),
        env: Mapping[str, str] | None = None,
        silent: bool = False,
    ) -> None:
        """Runs a program of the environment, able to import from `sites` and the test tools."""
        programs = self.prefix / "bin"
        variables = {
            "PATH": os.pathsep.join([str(programs), os.environ["PATH"]]),
            "PYTHONPATH": os.pathsep.join(map(str, [*sites, TESTING])),
            # Only the modules in use get compiled, once, which is a small part of torch.
            "PYTHONDONTWRITEBYTECODE": "",
            **(env or {}),
        }
        program = programs / command[0]
        self._session.run(program, *command[1:], env=variables, silent=silent, external=True)

    def _create(self, conda: Sequence[str]) -> None:
        if conda:
            create_from_conda(self._session, self.prefix, conda)
        else:
            self._session.run(sys.executable, "-m", "venv", self.prefix, silent=True, external=True)

    def _holds(self, requirements: Path) -> bool:
        installed = self.prefix / requirements.name
        return installed.exists() and installed.read_text() == requirements.read_text()
