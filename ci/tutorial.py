"""Follows docs/contributing/adding-an-op.md to the letter, so that its example is known to work."""

import re
import shutil
import subprocess
from pathlib import Path

from .workspace import ROOT, Package

_BLOCK = re.compile(r'^```\w+ title="(.+)"\n((?s:.*?))^```$', re.MULTILINE)
_USED = ("common_csrc", "shared_cmake", "packages/_shared", "packages/roiaware-pool3d")


def make_example(checkout: Path) -> Package:
    """Runs the page's first titled block and saves the others, in a stand-in for the repository."""
    shutil.rmtree(checkout, ignore_errors=True)
    (checkout / "packages").mkdir(parents=True)
    for folder in _USED:
        (checkout / folder).symlink_to(ROOT / folder)
    (_, commands), *files = _BLOCK.findall((ROOT / "docs/contributing/adding-an-op.md").read_text())
    subprocess.run(["bash", "-ec", commands], cwd=checkout, check=True)
    package = Package("halve", checkout)
    for name, text in files:
        (package.folder / name).write_text(text)
    return package
