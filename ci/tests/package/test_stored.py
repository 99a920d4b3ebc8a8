"""What released versions saved, in each package's tests/stored/<version>, loads and runs."""

import shutil
import subprocess
import sys
from importlib import import_module
from pkgutil import resolve_name

import pytest
import torch
from torch.utils._pytree import tree_structure

from driving_ops_testing.compare import assert_identical


@pytest.fixture
def releases(package):
    return sorted(package.folder.glob("tests/stored/*")) or pytest.skip("has had no release")


def assert_same(actual, expected):
    assert tree_structure(actual) == tree_structure(expected)
    assert_identical(actual, expected)


def test_pickles(package, releases):
    assert_pickles_hold(package, releases)


def assert_pickles_hold(package, releases):
    for release in releases:
        stored = torch.load(release / "pickles.pt", weights_only=False)
        for module, inputs, results in stored["modules"]:
            assert_same(module(*inputs), results)
        for named_tuple, fields in stored["values"]:
            assert_same(named_tuple._asdict(), fields)
        for name, function in stored["functions"].items():
            path = name if ":" in name else f"{package.module}:{name}"
            # Another library's name may be served by a newer function than the one stored.
            if path.startswith("driving_ops"):
                assert function is resolve_name(path)


def test_weights_only_loading_allows_moved_classes(package, releases):
    """A user can allow a class only as it is imported today, while the file has its old path."""
    public = import_module(package.module)
    for release in releases:
        refused = torch.serialization.get_unsafe_globals_in_checkpoint(release / "pickles.pt")
        classes = [name for name in public.__all__ if isinstance(getattr(public, name), type)]
        parts = [path.rpartition(".") for path in refused]
        assert not [
            name for module, _, name in parts if name in classes and module != package.module
        ]


def test_pickles_import_the_package_themselves(releases):
    script = "import sys, torch; [torch.load(path, weights_only=False) for path in sys.argv[1:]]"
    paths = [release / "pickles.pt" for release in releases]
    subprocess.run([sys.executable, "-c", script, *paths], check=True)


def test_public_names_are_pickled_under_their_public_path(package):
    public = import_module(package.module)
    assert {getattr(public, name).__module__ for name in public.__all__} == {package.module}


@pytest.mark.slow
def test_what_a_release_would_store_today_holds(package, tmp_path):
    tests = shutil.copytree(
        package.folder / "tests", tmp_path / "tests", ignore=shutil.ignore_patterns("stored")
    )
    command = [sys.executable, "-m", "driving_ops_testing.stored", package.module, tests]
    subprocess.run(command, check=True)
    assert_pickles_hold(package, [tests / "stored" / package.version])
    assert_programs_hold(package, [tests / "stored" / package.version])


def test_exported_programs(package, releases):
    assert_programs_hold(package, releases)


def assert_programs_hold(package, releases):
    import_module(package.module)
    for release in releases:
        inputs, results = torch.load(release / "program_call.pt", weights_only=False)
        assert_same(torch.export.load(release / "program.pt2").module()(*inputs), results)
