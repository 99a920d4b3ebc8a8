"""The Python environments that nox sessions share.

torch is large, so it is installed once for each toolchain and not once a session. Our own packages
stay out of these: each install gets a folder, and a session sees the folders it names.
"""

import fcntl
import os
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import nox

from .workspace import ROOT, TESTING

STATE = ROOT / ".nox"


@contextmanager
def exclusive(name: str) -> Iterator[None]:
    """Lets several runs of nox work side by side in one checkout."""
    STATE.mkdir(exist_ok=True)
    with (STATE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def require(session: nox.Session, program: str, remedy: str) -> None:
    if not shutil.which(program):
        session.error(f"{program} is not on PATH: {remedy}")


class Environment:
    """The environment `name`, holding at least the named files of ci/requirements.

    It is a virtual environment, or one made of the `conda` packages if any are given.
    """

    def __init__(
        self, session: nox.Session, name: str, *requirements: str, conda: Sequence[str] = ()
    ) -> None:
        self._session, self.prefix = session, STATE / f"env-{name}"
        with exclusive(self.prefix.name):
            if not (self.prefix / ("conda-meta/history" if conda else "bin/pip")).exists():
                self._create(conda)
            wanted = [ROOT / f"ci/requirements/{file}.txt" for file in requirements]
            if not all(self._holds(file) for file in wanted):
                options = ["--no-compile", *(f"-r{file}" for file in wanted)]
                self.run("pip", "install", *options, silent=True)
                for file in wanted:
                    shutil.copy(file, self.prefix)

    def add_release(self, distribution: str, release: str) -> None:
        """Installs into `<environment>/<distribution>/<release>`, so that several can coexist."""
        folder = self.prefix / distribution / release
        with exclusive(self.prefix.name):
            if not folder.exists():
                wanted = f"{distribution}=={release}"
                self.run("pip", "install", "--no-deps", f"--target={folder}", wanted, silent=True)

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
        command = [sys.executable, "-m", "venv", str(self.prefix)]
        if conda:
            require(self._session, "micromamba", "install it, to get packages from conda-forge")
            command = ["micromamba", "create", "-yp", str(self.prefix), "-c", "conda-forge"]
        self._session.run(*command, *conda, silent=True, external=True)

    def _holds(self, requirements: Path) -> bool:
        installed = self.prefix / requirements.name
        return installed.exists() and installed.read_text() == requirements.read_text()
