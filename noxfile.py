"""Every task of the repository. `ci/nox -l` lists them; arguments after `--` go to the tool."""

import os
import platform
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import nox

sys.path.insert(0, str(Path(__file__).parent))

from ci import builds, frameworks
from ci.environments import STATE, Environment, require
from ci.tutorial import make_example
from ci.workspace import OPS, PACKAGES, ROOT, TESTING, Package, affected_packages

nox.options.default_venv_backend = "none"  # see ci/environments.py
nox.options.sessions = ["lint", "types", "cpp", "test", "workspace", "compat"]

per_op = nox.parametrize("op", [nox.param(op, id=op) for op in OPS])
per_package = nox.parametrize("op", [nox.param(name, id=name) for name in PACKAGES])

COMPAT = Package("compat")
OLDEST_TORCH = ("python=3.10", "pytorch=2.6.0=cpu_generic*", "pip")
ASCEND_COMPILERS = ("1.0.0", "1.1.0", "1.2.0")
# The first run is simulated under the newest compiler. 1.0.0 has no op library to simulate with.
ASCEND_REPEATS = ("--backend=npu-simulated --compiler=1.1.0", "--backend=npu-rewritten")
ASCEND_FULL_REPEATS = (
    "--backend=npu-simulated --chip=Ascend910_9391",
    "--backend=npu-rewritten --chip=Ascend950PR_9599 --compiler=1.1.0",
    "--backend=npu-rewritten --chip=Ascend950PR_9599 --compiler=1.2.0",
)
NEWER_TRITON = "3.6.0"
MLIR = ("mlir=19.1.7", "llvm-tools=19.1.7")
HUGE_PAGES = {"THP_MEM_ALLOC_ENABLE": "1"}  # spares model-sized tensors most page faults
AARCH64 = f"-DCMAKE_TOOLCHAIN_FILE={ROOT}/ci/aarch64.cmake -DDRIVING_OPS_WERROR=ON"
ONE_BUILD = (
    f"-DDRIVING_OPS_INSTRUCTION_SETS={'avx2' if platform.machine() == 'x86_64' else 'baseline'}"
)
# For runs that vary the C++ alone, which the Python-side integrations never see.
KERNEL_TESTS = "-mnot integration"

CALLER = Path(os.environ.get("CALLER_DIRECTORY", ROOT))
for variable in ("DRIVING_OPS_DATA", "DRIVING_OPS_OPENPCDET", "DRIVING_OPS_MMDET3D"):
    if os.environ.get(variable):
        os.environ[variable] = str(CALLER / os.environ[variable])


def _cpu(session: nox.Session, *extras: str) -> Environment:
    return Environment(session, "cpu", "torch", *extras)


def _output(session: nox.Session, *command: str) -> list[str]:
    return str(session.run(*command, silent=True, log=False, stderr=None)).splitlines()


def _files(session: nox.Session, *patterns: str) -> list[str]:
    listed = _output(session, "git", "ls-files", "-co", "--exclude-standard", *patterns)
    return [name for name in listed if Path(name).is_file()]


def _pytest(
    session: nox.Session,
    environment: Environment,
    sites: Sequence[Path],
    *arguments: str | Path,
    env: Mapping[str, str] | None = None,
) -> None:
    # Spinning threads would starve the tests that ask for more threads than there are cores.
    variables = {"OMP_WAIT_POLICY": "PASSIVE", **(env or {})}
    command = ["python", "-m", "pytest", "-q", *arguments, *session.posargs]
    environment.run(*command, sites=sites, env=variables)


def _cpp_tests(session: nox.Session, name: str, options: str) -> Path:
    tools, folder = builds.build_tools(session), STATE / f"cpp-{name}"
    tools.run(
        "cmake", "-GNinja", "-Scommon_csrc/tests", "-B", folder, *options.split(), silent=True
    )
    tools.run("cmake", "--build", folder, silent=True)
    tools.run("ctest", "--test-dir", folder, "--output-on-failure")
    return folder


@nox.session
def lint(session: nox.Session) -> None:
    """ruff and clang-format."""
    tools, python = Environment(session, "lint", "lint"), _files(session, "*.py")
    tools.run("ruff", "check", *python, silent=True)
    tools.run("ruff", "format", "--check", *python, silent=True)
    tools.run(
        "clang-format", "--dry-run", "--Werror", *_files(session, "*.cpp", "*.h"), silent=True
    )


@nox.session
def workflow(session: nox.Session) -> None:
    """actionlint on the GitHub workflow."""
    Environment(session, "actionlint", conda=["actionlint"]).run("actionlint")


@nox.session
def types(session: nox.Session) -> None:
    """Strict mypy on everything but the tests."""
    tools = _cpu(session, "types", "test", "plot", "nox")
    sources = [Package(name).folder / "src" for name in PACKAGES]
    for folder in (Package(op).folder for op in OPS):
        path = {"MYPYPATH": os.pathsep.join(map(str, [folder / "src", folder / "benchmarks"]))}
        tools.run("mypy", *(folder / part for part in ("src", "benchmarks", "examples")), env=path)
    scripts = [
        *ROOT.glob("ci/*.py"),
        *map(Path, ("noxfile.py", "ci/on_device", "docs/demo", "shared_cmake")),
        *(TESTING, COMPAT.source, COMPAT.folder / "examples"),
    ]
    tools.run("mypy", *scripts, env={"MYPYPATH": os.pathsep.join(map(str, sources))})


@nox.session
def cpp(session: nox.Session) -> None:
    """The unit tests of common_csrc, for each instruction set."""
    _cpp_tests(session, "host", "-DDRIVING_OPS_WERROR=ON")


@nox.session
@per_package
def build(session: nox.Session, op: str) -> None:
    """The sdist and the wheel, in dist/<op>."""
    for path in sorted(builds.distributions(session, Package(op)).iterdir()):
        session.log(path.relative_to(ROOT))


@nox.session
@per_op
def test(session: nox.Session, op: str) -> None:
    """The CPU suite, with the package alone and installed from its wheel."""
    environment, package = _cpu(session, "test", "peers", "onnx"), Package(op)
    site = builds.from_wheel(session, package)
    _pytest(session, environment, [site], package.folder / "tests", "ci/tests/package")


@nox.session
def workspace(session: nox.Session) -> None:
    """What spans packages: ways to install, distributed training, the demo and these tools."""
    sites = [builds.from_wheel(session, Package(op)) for op in OPS]
    _pytest(session, _cpu(session, "test", "plot", "onnx"), sites, "ci/tests/workspace")


@nox.session
def compat(session: nox.Session) -> None:
    """mmdet3d, OpenPCDet and DrivingSDK code on all the wheels, with no binary of theirs."""
    with_checkout = ["openpcdet"] if os.environ.get("DRIVING_OPS_OPENPCDET") else []
    environment = frameworks.installed(session, "mmdet3d", *with_checkout)
    tests = COMPAT.folder / "tests", "ci/tests/package", "-kcompat"
    _pytest(session, environment, [builds.from_wheel(session, COMPAT)], *tests)


@nox.session
@nox.parametrize("library", [nox.param(name, id=name) for name in ("mmdet3d", "openpcdet")])
def user(session: nox.Session, library: str) -> None:
    """Installs the library as documented, and runs its own scripts as docs/training.md does."""
    if library == "openpcdet" and not os.environ.get("DRIVING_OPS_OPENPCDET"):
        session.skip("DRIVING_OPS_OPENPCDET names no checkout")
    option = f"--environment={frameworks.installed(session, library).prefix}"
    _pytest(session, _cpu(session, "test", "plot"), [], f"ci/tests/user/test_{library}.py", option)


def _emulated(
    session: nox.Session, environment: Environment, op: str | None, *options: str
) -> None:
    sites = [builds.from_wheel(session, Package(op)) if op else TESTING.parent]
    tests = [Package(op).folder / "tests", "ci/tests/models"] if op else ["ci/tests/accelerator"]
    _pytest(session, environment, sites, *tests, *options, env=HUGE_PAGES)


per_op_and_shared = nox.parametrize("op", [nox.param(op, id=op or "shared") for op in (None, *OPS)])


@nox.session
@per_op_and_shared
def ascend(session: nox.Session, op: str | None) -> None:
    """The suite and the model sizes on what each of Huawei's compilers makes of the kernels."""
    if sys.version_info >= (3, 12):
        session.error("triton-ascend needs Python 3.11 or older: remove .nox and use that")
    environment = Environment(session, "ascend", "torch", "test", "ascend")
    for release in ASCEND_COMPILERS:
        environment.add_release("ascendnpu-ir", release)
    environment.add_release("triton", NEWER_TRITON)
    Environment(session, "mlir", conda=MLIR)
    _emulated(session, environment, op, "--backend=npu-simulated")
    for options in ASCEND_REPEATS + (ASCEND_FULL_REPEATS if "--full" in session.posargs else ()):
        _emulated(session, environment, op, *options.split(), "-mnot kernel_compile")


@nox.session
@per_op_and_shared
def cuda(session: nox.Session, op: str | None) -> None:
    """The suite in Triton's interpreter, and the kernels compiled to SASS."""
    environment = Environment(session, "cuda", "torch", "test", "cuda")
    _emulated(session, environment, op, "--backend=cuda-interpreter")


@nox.session
@per_op
def oldest(session: nox.Session, op: str) -> None:
    """The CPU suite with the same wheel on the oldest supported Python and torch."""
    environment, package = Environment(session, "oldest", "test", conda=OLDEST_TORCH), Package(op)
    site = builds.from_wheel(session, package)
    _pytest(session, environment, [site], package.folder / "tests", "-mnot inductor")


@nox.session
@per_op
def newest(session: nox.Session, op: str) -> None:
    """The conformance suite and the stored files, with the same wheel on the newest torch."""
    environment, package = Environment(session, "newest", "newest-torch", "test"), Package(op)
    tests = package.folder / "tests/test_conformance.py", "ci/tests/package/test_stored.py"
    _pytest(session, environment, [builds.from_wheel(session, package)], *tests, "-mnot inductor")


@nox.session
@per_op
def clang(session: nox.Session, op: str) -> None:
    """The CPU suite on kernels built by clang, with warnings as errors."""
    require(session, "clang++", "install Debian's clang")
    package, options = (
        Package(op),
        f"-DCMAKE_CXX_COMPILER=clang++ -DDRIVING_OPS_WERROR=ON {ONE_BUILD}",
    )
    site = builds.from_source(session, package, "clang", options)
    _pytest(session, _cpu(session, "test"), [site], package.folder / "tests", KERNEL_TESTS)


@nox.session
@per_op
def baseline(session: nox.Session, op: str) -> None:
    """The CPU suite on the kernels for processors without AVX2."""
    package, plain = Package(op), {"ATEN_CPU_CAPABILITY": "default"}
    tests, site = package.folder / "tests", builds.from_wheel(session, package)
    _pytest(session, _cpu(session, "test"), [site], tests, KERNEL_TESTS, env=plain)


@nox.session
@per_op
def arm(session: nox.Session, op: str) -> None:
    """The CPU suite, with each kernel call repeated on aarch64 under qemu and compared."""
    require(session, "aarch64-linux-gnu-g++", "install Debian's g++-aarch64-linux-gnu")
    require(session, "qemu-aarch64", "install Debian's qemu-user")
    package, mirror = Package(op), _cpp_tests(session, "aarch64", AARCH64) / "mirror"
    (library,) = builds.from_source(session, package, "aarch64", AARCH64).rglob("*.so")
    _pytest(
        session,
        _cpu(session, "test"),
        [builds.from_wheel(session, package)],
        *(
            package.folder / "tests",
            "-pdriving_ops_testing.mirror",
            "-mnot integration and not memory",
        ),
        f"--mirror=qemu-aarch64 -L /usr/aarch64-linux-gnu '{mirror}' '{library}'",
    )


@nox.session
@per_op
def sanitize(session: nox.Session, op: str) -> None:
    """The CPU suite on kernels built with AddressSanitizer and UndefinedBehaviorSanitizer."""
    package = Package(op)
    site = builds.from_source(
        session, package, "sanitized", f"-DDRIVING_OPS_SANITIZE=ON {ONE_BUILD}"
    )
    # ASan must load first, and find libstdc++ then in order to see exceptions.
    names = ("libasan.so", "libstdc++.so")
    variables = {
        "LD_PRELOAD": " ".join(_output(session, "c++", f"-print-file-name={n}")[0] for n in names),
        "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1:malloc_context_size=0",
    }
    arguments = ("--capture=sys", "-mnot integration and not memory")
    tests = package.folder / "tests"
    _pytest(session, _cpu(session, "test"), [site], tests, *arguments, env=variables)


@nox.session
def tutorial(session: nox.Session) -> None:
    """Builds and tests the op that docs/adding-an-op.md shows."""
    package = make_example(STATE / "tutorial")
    site, tests = builds.from_source(session, package), package.folder / "tests"
    environment = Environment(session, "cuda", "torch", "test", "cuda")
    _pytest(session, environment, [site], tests, "-mnot inductor")
    _pytest(session, environment, [site], tests, "--backend=cuda-interpreter")


@nox.session
def full(session: nox.Session) -> None:
    """Every check, with the large and slow tests."""
    for name in ("lint", "workflow", "types", "cpp", "tutorial"):
        session.notify(name, [])
    # Given a bare name, notify would queue only the first package.
    kinds = ("test", "oldest", "newest", "clang", "baseline", "arm", "sanitize", "ascend", "cuda")
    suites = [f"{kind}({op})" for kind in kinds for op in OPS]
    suites += ["user(mmdet3d)", "user(openpcdet)"]
    for name in ("workspace", "compat", "ascend(shared)", "cuda(shared)", *suites):
        session.notify(name, ["--full"])


@nox.session
def affected(session: nox.Session) -> None:
    """Tests the packages changed since a revision (default: main), or all if shared code was."""
    (base,) = session.posargs or ["main"]
    changed = _output(session, "git", "diff", "--name-only", "--no-renames", "--merge-base", base)
    changed += _output(session, "git", "ls-files", "-o", "--exclude-standard")
    names = affected_packages(changed)
    session.log(f"affected: {', '.join(names) or 'no package'}")
    for name in names:
        session.notify(f"test({name})" if name in OPS else name, [])


@nox.session
@per_package
def signatures(session: nox.Session, op: str) -> None:
    """Adds new public names and arguments to the package's api.json."""
    package = Package(op)
    command = ["python", "-m", "driving_ops_testing.signatures", package.module]
    site = builds.from_source(session, package)
    _cpu(session).run(*command, package.folder / "api.json", sites=[site])


@nox.session
@per_package
def release(session: nox.Session, op: str) -> None:
    """Checks that version, changelog and tag agree, then builds."""
    problems = Package(op).release_problems(_output(session, "git", "tag", "--points-at", "HEAD"))
    if _output(session, "git", "status", "--porcelain"):
        problems.append("the working tree has uncommitted changes")
    if problems:
        session.error("; ".join(problems))
    session.notify(f"build({op})")


@nox.session
@per_op
def bench(session: nox.Session, op: str) -> None:
    """Speed, memory and growth beside the peers; `-- --help` lists the options."""
    package = Package(op)
    environment = _cpu(session, "peers")
    command = ["python", "-m", "driving_ops_testing.bench", str(package.folder), *session.posargs]
    environment.run(*command, sites=[builds.from_source(session, package)])


@nox.session
def chart(session: nox.Session) -> None:
    """Prints the saved CPU benchmarks as docs/performance.md has them, and redraws its chart."""
    command = ["python", "-m", "driving_ops_testing.bench.chart", "docs/performance.png"]
    _cpu(session, "plot").run(*command, *sorted(ROOT.glob("build/bench/*-cpu.json")))


@nox.session
def demo(session: nox.Session) -> None:
    """Runs the four ops on a scene and saves a picture; `-- --help` lists the options."""
    sites = [builds.from_source(session, Package(op)) for op in OPS]
    environment = _cpu(session, "plot")
    with session.chdir(CALLER):
        environment.run("python", "-m", "demo", *session.posargs, sites=[ROOT / "docs", *sites])


@nox.session
def learn(session: nox.Session) -> None:
    """mmdet3d's PointPillars learns the cars of one scan; `-- --help` lists the options."""
    environment = frameworks.installed(session, "mmdet3d")
    command = ["python", "-m", COMPAT.module, str(COMPAT.folder / "examples/learn_cars.py")]
    with session.chdir(CALLER):
        environment.run(*command, *session.posargs)
