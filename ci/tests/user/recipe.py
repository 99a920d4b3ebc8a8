"""Runs the commands of docs/training.md as they are printed."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from ci.workspace import ROOT

GUIDE = ROOT / "docs/training.md"
SCRIPTS = ROOT / "ci/tests/user/scripts"
STAND_INS = ROOT / "ci/tests/user/stand_ins"
LAUNCHER = "python -m driving_ops.compat"


def checkout(library):
    variable = f"DRIVING_OPS_{library.upper()}"
    return Path(os.environ.get(variable) or pytest.skip(f"needs {variable}"))


def shell_blocks(section):
    text = GUIDE.read_text().split(f"\n## {section}\n")[1].split("\n## ")[0]
    return re.findall(r"^```sh\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)


def documented_as_run(library):
    table = (ROOT / "docs/models.md").read_text()
    names = re.search(rf"^\| {library} \S+ \| Ran \| (.*) \|$", table, re.MULTILINE)[1]
    return {name.partition(" (")[0] for name in names.split(", ")}


class Recipe:
    """A section's last block, whose comments name its steps."""

    def __init__(self, section, folder, variables):
        self.folder, self.variables = folder, variables
        self._block = shell_blocks(section)[-1]
        self._logs = {}

    def command(self, step, config=None):
        """The step's command, after the assignments and `cd`s that come before it."""
        before, command = re.match(rf"(?s)(.*?)^# {step}\n([^\n]*)", self._block, re.M).groups()
        setup = re.findall(r"^(?:cd .*|\w+=\S*)$", before, re.MULTILINE)
        return "\n".join([*setup, *([f"config={config}"] if config else []), command])

    def step(self, name):
        """What the step printed. It runs once, however many tests build on it."""
        if name not in self._logs:
            self._logs[name] = self.run(self.command(name))
        return self._logs[name]

    def start(self, script, **variables):
        return subprocess.Popen(
            ["bash", "-ec", script],
            cwd=self.folder,
            env={**self.variables, **variables},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def run(self, script):
        process = self.start(script)
        printed = process.communicate()[0]
        assert process.returncode == 0, f"{script}\n{printed[-6000:]}"
        return printed


def figures(pattern, log):
    found = [float(number) for number in re.findall(pattern, log)]
    assert found, f"no {pattern} in:\n{log[-6000:]}"
    return found
