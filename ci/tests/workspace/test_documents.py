import re

import pytest

from ci.workspace import ROOT
from driving_ops_testing.documents import run_python_blocks

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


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


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_relative_links_resolve():
    links = [
        (page.parent / (target or page.name), anchor)
        for page in [*PAGES, *ROOT.glob("packages/*/*.md")]
        for target, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text())
    ]
    assert links
    assert [page for page, _ in links if not page.exists()] == []
    assert [(page, name) for page, name in links if name and name not in anchors(page)] == []
