import re

import pytest

from ci.workspace import ROOT
from driving_ops_testing.documents import run_python_blocks

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if "```python\n" in page.read_text()],
    ids=lambda page: page.name,
)
def test_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run_python_blocks(page) > 0


def test_the_readmes_recipe_is_part_of_the_guide_that_is_run():
    readme, guide = ((ROOT / name).read_text() for name in ("README.md", "docs/training.md"))
    commands = re.findall(r"^(?:pip|python|config=).*", readme, re.MULTILINE)
    assert commands
    assert [command for command in commands if command not in guide.splitlines()] == []


def test_relative_links_resolve():
    links = [
        page.parent / target
        for page in [*PAGES, *ROOT.glob("packages/*/README.md")]
        for target in re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", page.read_text())
    ]
    assert links
    assert [link for link in links if not link.exists()] == []
