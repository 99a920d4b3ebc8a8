"""Builds of a package, each redone only when its sources change."""

import shutil
from collections.abc import Callable
from pathlib import Path

import nox

from .environments import STATE, Environment, exclusive, require
from .workspace import OPS, ROOT, Package


def up_to_date(name: str, fingerprint: str, folder: Path, make: Callable[[], None]) -> Path:
    """`folder`, which `make` fills anew if the fingerprint is not the one it was made with."""
    stamp = STATE / f"{name}.stamp"
    with exclusive(name):
        if not (folder.exists() and stamp.exists() and stamp.read_text() == fingerprint):
            stamp.unlink(missing_ok=True)
            shutil.rmtree(folder, ignore_errors=True)
            make()
            stamp.write_text(fingerprint)
    return folder


def build_tools(session: nox.Session) -> Environment:
    require(session, "c++", "install a C++17 compiler, such as Debian's g++")
    return Environment(session, "build", "build")


def distributions(session: nox.Session, package: Package) -> Path:
    """dist/<op>: the sdist, and the wheel built from it, which is manylinux if it has kernels."""
    folder = ROOT / "dist" / package.op

    def make() -> None:
        tools, strict = build_tools(session), {"CMAKE_ARGS": "-DDRIVING_OPS_WERROR=ON"}
        tools.run("python", "-m", "build", "-o", folder, package.folder, env=strict, silent=True)
        if package.op in OPS:
            (wheel,) = folder.glob("*.whl")
            tools.run("auditwheel", "repair", "-w", folder, wheel, silent=True)
            wheel.unlink()

    return up_to_date(f"dist-{package.op}", package.fingerprint(), folder, make)


def from_wheel(session: nox.Session, package: Package) -> Path:
    """A folder that holds the package alone, installed from the wheel that would be released."""
    (wheel,) = distributions(session, package).glob("*.whl")
    return _installed(session, package, "wheel", wheel, "")


def from_source(
    session: nox.Session, package: Package, kind: str = "plain", cmake: str = ""
) -> Path:
    """A folder that holds the package alone, built as `pip install` would with these options."""
    return _installed(session, package, kind, package.folder, cmake)


def _installed(session: nox.Session, package: Package, kind: str, origin: Path, cmake: str) -> Path:
    site = STATE / "sites" / kind / package.op

    def make() -> None:
        install = ["pip", "install", "--no-deps", "--no-cache-dir", f"--target={site}"]
        build_tools(session).run(*install, origin, env={"CMAKE_ARGS": cmake}, silent=True)

    return up_to_date(f"{kind}-{package.op}", package.fingerprint(), site, make)
