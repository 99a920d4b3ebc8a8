"""Builds of a package, each redone only when its sources change."""

from pathlib import Path

import nox

from .environments import Environment, require
from .folders import STATE, up_to_date
from .workspace import OPS, ROOT, Package


def build_tools(session: nox.Session) -> Environment:
    """Builds use these in place of an isolated environment, which each would install anew."""
    require(session, "c++", "install a C++17 compiler, such as Debian's g++")
    return Environment(session, "build", "build")


def distributions(session: nox.Session, package: Package) -> Path:
    """dist/<op>: the sdist, and the wheel built from it, which is manylinux if it has kernels."""
    folder = ROOT / "dist" / package.op

    def make() -> None:
        tools, strict = build_tools(session), {"CMAKE_ARGS": "-DDRIVING_OPS_WERROR=ON"}
        build = ["python", "-m", "build", "--no-isolation", f"--outdir={folder}"]
        tools.run(*build, package.folder, env=strict, silent=True)
        if package.op in OPS:
            (wheel,) = folder.glob("*.whl")
            tools.run("auditwheel", "repair", "-w", folder, wheel, silent=True)
            wheel.unlink()

    return up_to_date(folder, package.fingerprint(), make)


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
        install = ["pip", "install", "--no-deps", "--no-build-isolation", "--no-cache-dir"]
        tools = build_tools(session)
        tools.run(*install, f"--target={site}", origin, env={"CMAKE_ARGS": cmake}, silent=True)

    return up_to_date(site, package.fingerprint() + cmake, make)
