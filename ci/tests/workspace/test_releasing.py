import pytest

from ci.workspace import PACKAGES, Package, affected_packages
from driving_ops_testing.signatures import incompatibilities


@pytest.mark.parametrize(
    ("changed", "expected"),
    [
        (["packages/voxelize/csrc/a.cpp", "docs/export.md"], ["voxelize"]),
        (["packages/voxelize/README.md", "packages/bev-pool/a.py"], ["bev-pool", "voxelize"]),
        (["packages/compat/tests/conftest.py"], ["compat"]),
        (["README.md"], []),
        (["common_csrc/include/driving_ops/vec.h"], PACKAGES),
        (["packages/_shared/runtime/checks.py"], PACKAGES),
        (["noxfile.py"], PACKAGES),
    ],
)
def test_affected_packages(changed, expected):
    assert affected_packages(changed) == expected


@pytest.mark.parametrize(
    ("changelog", "tags", "problem"),
    [
        ("## 1.2.0\n\nNew.\n\n## 1.1.0\n\nOld.\n", ["op-v1.2.0", "other-v3"], None),
        ("## 1.1.0\n\nOld.\n", ["op-v1.2.0"], "CHANGELOG"),
        ("## 1.2.0\n\n## 1.1.0\n\nOld.\n", ["op-v1.2.0"], "CHANGELOG"),
        ("## 1.2.0\n\nNew.\n", ["op-v1.1.0"], "tagged op-v1.2.0"),
        ("## 1.2.0\n\nNew.\n", ["other-v1.2.0"], "tagged op-v1.2.0"),
    ],
)
def test_version_changelog_and_tag_must_agree(tmp_path, changelog, tags, problem):
    package = Package("op", tmp_path)
    package.source.mkdir(parents=True)
    (package.source / "__init__.py").write_text('__version__ = "1.2.0"\n')
    (package.folder / "CHANGELOG.md").write_text("# Changelog\n\n" + changelog)
    assert [problem in found for found in package.release_problems(tags)] == [True] * bool(problem)


@pytest.mark.parametrize("op", PACKAGES)
def test_each_changelog_describes_its_version(op):
    package = Package(op)
    assert package.release_problems([f"{op}-v{package.version}"]) == []


@pytest.mark.parametrize(
    ("after", "compatible"),
    [
        (["a", "b=1", "c=2", "*", "z=0", "y=1"], True),
        (["a=0", "b=1", "z=0"], True),
        (["b=1", "a", "*", "z=0"], False),
        (["a", "b=2", "*", "z=0"], False),
        (["a", "b", "*", "z=0"], False),
        (["a", "*", "b=1", "z=0"], False),
        (["a", "b=1"], False),
        (["a", "b=1", "*", "z=0", "y"], False),
        (["renamed", "b=1", "*", "z=0"], False),
    ],
)
def test_signature_changes(after, compatible):
    assert (incompatibilities({"f": ["a", "b=1", "*", "z=0"]}, {"f": after}) == []) == compatible


def test_schemas_may_only_gain_defaulted_arguments():
    recorded = {"x::f": "x::f(Tensor a) -> Tensor"}
    assert not incompatibilities(recorded, {"x::f": "x::f(Tensor a, int b=0) -> Tensor"})
    assert incompatibilities(recorded, {"x::f": "x::f(Tensor a, int b) -> Tensor"})
    assert incompatibilities(recorded, {})
