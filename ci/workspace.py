"""The packages in this checkout, found by scanning, and which of them a change affects."""

import hashlib
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TESTING = ROOT / "packages/_shared/testing"
PACKAGES = sorted(path.parent.name for path in ROOT.glob("packages/*/pyproject.toml"))
# The packages that have kernels. The other one, compat, is pure Python.
OPS = [name for name in PACKAGES if (ROOT / "packages" / name / "csrc").exists()]


@dataclass(frozen=True)
class Package:
    op: str
    root: Path = ROOT

    @property
    def folder(self) -> Path:
        return self.root / "packages" / self.op

    @property
    def module(self) -> str:
        return "driving_ops." + self.op.replace("-", "_")

    @property
    def source(self) -> Path:
        return self.folder / "src" / self.module.replace(".", "/")

    @property
    def version(self) -> str:
        text = (self.source / "__init__.py").read_text()
        return str(re.findall(r'^__version__ = "(.+)"$', text, re.MULTILINE)[0])

    def fingerprint(self) -> str:
        """Changes when anything that goes into the package's wheel does, shared code included."""
        digest = hashlib.sha256()
        for folder, subfolders, files in os.walk(self.folder, followlinks=True):
            subfolders[:] = sorted(set(subfolders) - {"__pycache__", "_lib", "tests", "benchmarks"})
            for name in sorted(files):
                path = Path(folder, name)
                digest.update(bytes(path.relative_to(self.folder)) + path.read_bytes())
        return digest.hexdigest()

    def release_problems(self, tags: Iterable[str]) -> list[str]:
        """How the version, the changelog and the commit's `tags` disagree."""
        changelog = (self.folder / "CHANGELOG.md").read_text()
        newest = re.search(r"^## (\S+).*\n((?s:.*?))(?=^## |\Z)", changelog, re.MULTILINE)
        problems = []
        if not newest or newest[1] != self.version or not newest[2].strip():
            problems.append(f"CHANGELOG.md must start with the changes under '## {self.version}'")
        found = sorted(tag for tag in tags if tag.startswith(f"{self.op}-v"))
        if found != [f"{self.op}-v{self.version}"]:
            problems.append(f"the commit must be tagged {self.op}-v{self.version}, found {found}")
        return problems


def affected_packages(changed_paths: Iterable[str]) -> list[str]:
    """A package's own files affect it alone, prose affects none, and anything else affects all."""
    affected = set()
    for path in changed_paths:
        folder, name, *_ = [*path.split("/"), ""]
        if folder == "packages" and name in PACKAGES:
            affected.add(name)
        elif folder not in ("docs", "README.md"):
            return PACKAGES
    return sorted(affected)
