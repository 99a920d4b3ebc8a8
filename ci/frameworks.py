"""Environments made as a user of mmdet3d or OpenPCDet makes them: one `pip install -r`."""

import nox

from .environments import Environment
from .folders import STATE, exclusive, up_to_date
from .workspace import PACKAGES, ROOT, Package

REQUIREMENTS = Package("compat").folder.relative_to(ROOT) / "requirements"


def newest_torch(session: nox.Session) -> Environment:
    """The only one with torchvision, which must be built for the very torch beside it."""
    return Environment(session, "newest", "newest-torch", "test")


def installed(session: nox.Session, *libraries: str) -> Environment:
    """Holds these files of compat's requirements, beside a torch that was there before."""
    name = "-".join(libraries)
    prefix = STATE / f"env-{name}"
    users_torch = newest_torch(session)
    files = [REQUIREMENTS / f"{library}.txt" for library in libraries]
    stamps = {op: prefix / f"{op}.fingerprint" for op in PACKAGES}

    def pip_install(*arguments: str) -> None:
        # Most of these 2 GB are never imported, so their bytecode is left to the first use.
        Environment(session, name).run_as_user("pip", "install", "--no-compile", *arguments)

    def install_everything() -> None:
        Environment(session, name).include(users_torch)
        pip_install(*(f"-r{file}" for file in files))
        for op, stamp in stamps.items():
            stamp.write_text(Package(op).fingerprint())

    wanted = [*sorted(REQUIREMENTS.iterdir()), ROOT / "ci/requirements/newest-torch.txt"]
    up_to_date(prefix, "".join(file.read_text() for file in wanted), install_everything)
    with exclusive(prefix):
        for op, stamp in stamps.items():
            if stamp.read_text() != (fingerprint := Package(op).fingerprint()):
                pip_install("--no-deps", str(Package(op).folder))
                stamp.write_text(fingerprint)
    return Environment(session, name)
