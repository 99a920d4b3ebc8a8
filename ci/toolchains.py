"""Installs the test backends' compilers, once for all of a user's checkouts."""

from pathlib import Path

import nox

from driving_ops_testing.toolchains import Toolchain

from .environments import Environment, create_from_conda
from .folders import up_to_date


def installed(session: nox.Session, environment: Environment, toolchain: Toolchain) -> Path:
    """Its folder. The pip of `environment` picks the wheels."""

    def install() -> None:
        if toolchain.from_conda:
            create_from_conda(session, toolchain.folder, toolchain.pins)
        else:
            options = ["--no-deps", f"--target={toolchain.folder}"]
            environment.run("pip", "install", *options, *toolchain.pins, silent=True)

    return up_to_date(toolchain.folder, toolchain.name, install)
