"""Every task of the repository. `ci/nox -l` lists them; arguments after `--` go to the tool."""

import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import nox

sys.path.insert(0, str(Path(__file__).parent))
sys.path.insert(0, str(Path(__file__).parent / "packages/_shared/testing"))

from ci import builds, frameworks, toolchains
from ci.environments import Environment, require
from ci.folders import STATE, exclusive
from ci.lanes import nox_commands, side_by_side
from ci.tutorial import make_example
from ci.workspace import OPS, PACKAGES, ROOT, TESTING, Package, affected_packages
from driving_ops_testing.toolchains import (
    ASCEND_COMPILERS,
    ASCEND_TRITON,
    CACHE,
    CUDA_TRITON,
    MLIR,
    NEWER_TRITON,
    OTHER_TRITONS,
)

nox.options.default_venv_backend = "none"  # see ci/environments.py
nox.options.sessions = ["basic"]

SHARED = "shared"  # in place of a package: the code that belongs to none
per_op = nox.parametrize("op", [nox.param(op, id=op) for op in OPS])
per_package = nox.parametrize("op", [nox.param(name, id=name) for name in PACKAGES])
per_library = nox.parametrize("library", [nox.param(x, id=x) for x in ("mmdet3d", "openpcdet")])
per_op_and_shared = nox.parametrize("op", [nox.param(op, id=op) for op in (SHARED, *OPS)])

# The sessions that check one op package, the longest first.
OP_CHECKS = (
    *("ascend", "test", "cuda", "sanitize", "arm"),
    *("oldest", "newest", "clang", "baseline", "types"),
)
COMPAT_CHECKS = (
    *("compat", "user(mmdet3d)", "user(openpcdet)"),
    *("models(mmdet3d)", "models(openpcdet)", "driving_sdk", "types(compat)"),
)
COMPAT = Package("compat")
OLDEST_TORCH = ("python=3.10", "pytorch=2.6.0=cpu_generic*", "pip")
# The first run is simulated under the newest compiler. 1.0.0 has no op library to simulate with.
ASCEND_REPEATS = ("--backend=npu-simulated --compiler=1.1.0", "--backend=npu-rewritten")
ASCEND_FULL_REPEATS = (
    "--backend=npu-simulated --chip=Ascend910_9391",
    "--backend=npu-rewritten --chip=Ascend950PR_9599 --compiler=1.1.0",
    "--backend=npu-rewritten --chip=Ascend950PR_9599 --compiler=1.2.0",
)
HUGE_PAGES = {"THP_MEM_ALLOC_ENABLE": "1"}  # spares model-sized tensors most page faults
INDUCTOR_CACHES = {
    "TORCHINDUCTOR_CACHE_DIR": str(CACHE / "inductor"),
    # These two know a custom op by its name alone, and would hide a change to its gradient or its
    # fake implementation. Compiled C++ is known by its text.
    "TORCHINDUCTOR_AUTOGRAD_CACHE": "0",
    "TORCHINDUCTOR_FX_GRAPH_CACHE": "0",
}
WITHOUT_AVX2 = {"ATEN_CPU_CAPABILITY": "default"}
STRICT = "-DDRIVING_OPS_WERROR=ON"
AARCH64 = f"-DCMAKE_TOOLCHAIN_FILE={ROOT}/ci/aarch64.cmake {STRICT}"
CPU_FLAGS = Path("/proc/cpuinfo").read_text().split()
HOST_BUILD = "avx512" if "avx512vl" in CPU_FLAGS else "avx2" if "avx2" in CPU_FLAGS else "baseline"
ONE_BUILD = f"-DDRIVING_OPS_INSTRUCTION_SETS={HOST_BUILD}"
# For runs that vary the C++ alone, which the Python-side integrations never see.
KERNEL_TESTS = "-mnot integration"
INSTRUMENTED_TESTS = f"{KERNEL_TESTS} and not memory and not heavy"

CALLER = Path(os.environ.get("CALLER_DIRECTORY", ROOT))
for variable in (f"DRIVING_OPS_{x}" for x in ("DATA", "OPENPCDET", "MMDET3D", "DRIVINGSDK")):
    if os.environ.get(variable):
        os.environ[variable] = str(CALLER / os.environ[variable])


def _cpu(session: nox.Session, *extras: str) -> Environment:
    return Environment(session, "cpu", "torch", *extras)


def _testing(session: nox.Session) -> Environment:
    """Tests skip what they cannot import, so they get all of it, whichever session comes first."""
    return _cpu(session, "test", "peers", "onnx", "plot", "demo")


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
    variables = {"OMP_WAIT_POLICY": "PASSIVE", **INDUCTOR_CACHES, **(env or {})}
    command = ["python", "-m", "pytest", "-q", *arguments, *session.posargs]
    environment.run(*command, sites=sites, env=variables)


def _cpp_tests(session: nox.Session, name: str, options: str) -> Path:
    tools, folder = builds.build_tools(session), STATE / f"cpp-{name}"
    configure = ["cmake", "-GNinja", "-Scommon_csrc/tests", f"-B{folder}", *options.split()]
    with exclusive(folder):
        # The folder is kept, and ccache could give it another checkout's list of headers to watch.
        tools.run(*configure, "-DCMAKE_CXX_COMPILER_LAUNCHER=", silent=True)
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
@nox.parametrize("op", [nox.param(name, id=name) for name in (SHARED, *PACKAGES)])
def types(session: nox.Session, op: str) -> None:
    """Strict mypy on everything but the tests."""
    importable = [Package(name).folder / "src" for name in PACKAGES]
    if op == SHARED:
        scripts = ("noxfile.py", "ci/on_device", "docs/demo", "shared_cmake")
        checked = [*ROOT.glob("ci/*.py"), *map(Path, scripts), TESTING]
    elif op == COMPAT.op:
        checked = [COMPAT.source, COMPAT.folder / "examples"]
    else:
        importable = [Package(op).folder / part for part in ("src", "benchmarks")]
        checked = [*importable, Package(op).folder / "examples"]
    tools = _cpu(session, "types", "test", "plot", "demo", "nox")
    with exclusive(STATE / "mypy"):  # its cache is for one process at a time
        tools.run("mypy", *checked, env={"MYPYPATH": os.pathsep.join(map(str, importable))})


@nox.session
def cpp(session: nox.Session) -> None:
    """The unit tests of common_csrc, for each instruction set."""
    _cpp_tests(session, "host", STRICT)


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
    environment, package = _testing(session), Package(op)
    site = builds.from_wheel(session, package)
    _pytest(session, environment, [site], package.folder / "tests", "ci/tests/package")


@nox.session
def workspace(session: nox.Session) -> None:
    """What spans packages: ways to install, distributed training, the demo and these tools."""
    sites = [builds.from_wheel(session, Package(op)) for op in OPS]
    _pytest(session, _testing(session), sites, "ci/tests/workspace")


@nox.session
def compat(session: nox.Session) -> None:
    """mmdet3d, OpenPCDet and DrivingSDK code on all the wheels, with no binary of theirs."""
    with_checkout = ["openpcdet"] if os.environ.get("DRIVING_OPS_OPENPCDET") else []
    environment = frameworks.installed(session, "mmdet3d", *with_checkout)
    tests = COMPAT.folder / "tests", "ci/tests/package", "-kcompat"
    _pytest(session, environment, [builds.from_wheel(session, COMPAT)], *tests)


def _require_checkout(session: nox.Session, library: str) -> None:
    if not os.environ.get(variable := f"DRIVING_OPS_{library.upper()}"):
        session.skip(f"{variable} names no checkout")


def _as_user(session: nox.Session, libraries: Sequence[str], *topics: str) -> None:
    """These tests start their scripts in an environment that has only what the docs install."""
    if "openpcdet" in libraries:
        _require_checkout(session, "openpcdet")
    option = f"--environment={frameworks.installed(session, *libraries).prefix}"
    tests = [f"ci/tests/user/test_{topic}.py" for topic in topics]
    _pytest(session, _testing(session), [], *tests, option)


@nox.session
@per_library
def user(session: nox.Session, library: str) -> None:
    """Installs the library as documented, and runs its own scripts as docs/training.md does."""
    _as_user(session, [library], library)


@nox.session
@per_library
def models(session: nox.Session, library: str) -> None:
    """A training step and a prediction with a few of its model families; `-- --full` for all."""
    _as_user(session, [library], f"{library}_models")


@nox.session
def driving_sdk(session: nox.Session) -> None:
    """DrivingSDK's own tests and its patched examples, with a stand-in for torch_npu."""
    _require_checkout(session, "drivingsdk")
    _as_user(session, ["mmdet3d", "openpcdet"], "driving_sdk", "driving_sdk_examples")


def _emulated(session: nox.Session, triton: Path, op: str, *options: str) -> None:
    tests: list[str | Path]
    if op == SHARED:
        site, tests = TESTING.parent, ["ci/tests/accelerator"]
    else:
        site = builds.from_wheel(session, Package(op))
        tests = [Package(op).folder / "tests", "ci/tests/models"]
    _pytest(session, _testing(session), [site, triton], *tests, *options, env=HUGE_PAGES)


@nox.session
@per_op_and_shared
def ascend(session: nox.Session, op: str) -> None:
    """The suite and the model sizes on what each of Huawei's compilers makes of the kernels."""
    if sys.version_info >= (3, 12):
        session.error("triton-ascend needs Python 3.11 or older: remove .nox and use that")
    environment = _testing(session)
    for toolchain in (*ASCEND_COMPILERS.values(), NEWER_TRITON, MLIR):
        toolchains.installed(session, environment, toolchain)
    triton = toolchains.installed(session, environment, ASCEND_TRITON)
    _emulated(session, triton, op, "--backend=npu-simulated")
    for options in ASCEND_REPEATS + (ASCEND_FULL_REPEATS if "--full" in session.posargs else ()):
        _emulated(session, triton, op, *options.split(), "-mnot kernel_compile")


@nox.session
@per_op_and_shared
def cuda(session: nox.Session, op: str) -> None:
    """The suite in Triton's interpreter, and the kernels compiled to SASS."""
    triton = toolchains.installed(session, _testing(session), CUDA_TRITON)
    _emulated(session, triton, op, "--backend=cuda-interpreter")


@nox.session
def launch(session: nox.Session) -> None:
    """The direct launch beside Triton's own, through each Triton's real launcher."""
    environment, others = _testing(session), OTHER_TRITONS if "--full" in session.posargs else ()
    for toolchain in (CUDA_TRITON, NEWER_TRITON, ASCEND_TRITON, *others):
        triton = toolchains.installed(session, environment, toolchain)
        _pytest(session, environment, [triton], "ci/tests/launch")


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
    """The conformance suite, the stored files and torchvision's results, on the newest torch."""
    package = Package(op)
    tests = [package.folder / "tests/test_conformance.py", ROOT / "ci/tests/package/test_stored.py"]
    tests += package.folder.glob("tests/test_torchvision.py")
    site = builds.from_wheel(session, package)
    _pytest(session, frameworks.newest_torch(session), [site], *tests, "-mnot inductor")


@nox.session
@per_op
def clang(session: nox.Session, op: str) -> None:
    """The CPU suite on kernels built by clang, with warnings as errors."""
    require(session, "clang++", "install Debian's clang")
    package, options = Package(op), f"-DCMAKE_CXX_COMPILER=clang++ {STRICT} {ONE_BUILD}"
    site = builds.from_source(session, package, "clang", options)
    _pytest(session, _testing(session), [site], package.folder / "tests", KERNEL_TESTS)


@nox.session
@per_op
def baseline(session: nox.Session, op: str) -> None:
    """The CPU suite on the kernels for processors without AVX2."""
    package = Package(op)
    tests, site = package.folder / "tests", builds.from_wheel(session, package)
    _pytest(session, _testing(session), [site], tests, KERNEL_TESTS, env=WITHOUT_AVX2)


@nox.session
@per_op
def arm(session: nox.Session, op: str) -> None:
    """The CPU suite, with each kernel call repeated on aarch64 and with AVX2, and compared."""
    require(session, "aarch64-linux-gnu-g++", "install Debian's g++-aarch64-linux-gnu")
    require(session, "qemu-aarch64", "install Debian's qemu-user")
    package, mirror = Package(op), _cpp_tests(session, "aarch64", AARCH64) / "mirror"
    (library,) = builds.from_source(session, package, "aarch64", AARCH64).rglob("*.so")
    site = builds.from_wheel(session, package)
    mirrors = [f"--mirror=qemu-aarch64 -L /usr/aarch64-linux-gnu '{mirror}' '{library}'"]
    if HOST_BUILD == "avx512":
        (avx2,) = site.rglob("kernels_avx2.so")
        mirrors.append(f"--mirror='{_cpp_tests(session, 'host', STRICT) / 'mirror'}' '{avx2}'")
    tests = package.folder / "tests", "-pdriving_ops_testing.mirror", INSTRUMENTED_TESTS
    _pytest(session, _testing(session), [site], *tests, *mirrors)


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
    arguments = ("--capture=sys", INSTRUMENTED_TESTS)
    tests = package.folder / "tests"
    _pytest(session, _testing(session), [site], tests, *arguments, env=variables)


@nox.session
def tutorial(session: nox.Session) -> None:
    """Builds and tests the op that docs/contributing/adding-an-op.md shows."""
    package = make_example(STATE / "tutorial")
    site, tests = builds.from_source(session, package), package.folder / "tests"
    environment = _testing(session)
    triton = toolchains.installed(session, environment, CUDA_TRITON)
    _pytest(session, environment, [site], tests, "-mnot inductor")
    _pytest(session, environment, [site, triton], tests, "--backend=cuda-interpreter")


def _for_ops(*kinds: str, ops: Sequence[str] = OPS) -> list[str]:
    return [f"{kind}({op})" for kind in kinds for op in ops]


def _checks_of(name: str) -> Sequence[str]:
    return _for_ops(*OP_CHECKS, ops=[name]) if name in OPS else COMPAT_CHECKS


@nox.session
def basic(session: nox.Session) -> None:
    """The default: lints, type-checks, and builds and tests every package on the CPU."""
    names = ["lint", "compat", "workspace", "types", *_for_ops("test"), "cpp"]
    side_by_side(session, nox_commands(names, session.posargs))


@nox.session
def extended(session: nox.Session) -> None:
    """What a change must pass besides `basic`: the accelerators, other builds and other torches."""
    long = ["user(mmdet3d)", "models(mmdet3d)", *_for_ops("ascend", "cuda", ops=[*OPS, SHARED])]
    long += _for_ops("sanitize", "arm")
    # To save time, these check one package each, with the shared code that it uses.
    short = ["newest(deformable)", "clang(box-iou)", "launch", "tutorial", "workflow"]
    # On the kernels without AVX2, `oldest` does the work of `baseline` too.
    prefix = ["env", *map("=".join, WITHOUT_AVX2.items())]
    both = [[*prefix, *command] for command in nox_commands(_for_ops("oldest"), session.posargs)]
    first, last = (nox_commands(names, session.posargs) for names in (long, short))
    side_by_side(session, [*first, *both, *last])


@nox.session
@per_package
def check(session: nox.Session, op: str) -> None:
    """Every session that checks this package."""
    side_by_side(session, nox_commands(_checks_of(op), session.posargs))


@nox.session
def affected(session: nox.Session) -> None:
    """`check` for the packages changed since a revision: `-- [main] [only these sessions]`."""
    base, *kinds = session.posargs or ["main"]
    known = {name.partition("(")[0] for name in (*OP_CHECKS, *COMPAT_CHECKS)}
    if unknown := set(kinds) - known:
        session.error(f"sessions must be among {sorted(known)}, got {sorted(unknown)}")
    changed = _output(session, "git", "diff", "--name-only", "--no-renames", "--merge-base", base)
    changed += _output(session, "git", "ls-files", "-o", "--exclude-standard")
    packages = affected_packages(changed)
    session.log(f"affected: {', '.join(packages) or 'no package'}")
    names = [name for package in packages for name in _checks_of(package)]
    chosen = [name for name in names if name.partition("(")[0] in (kinds or known)]
    side_by_side(session, nox_commands(chosen))


@nox.session
def full(session: nox.Session) -> None:
    """Every check, with the large and slow tests. One at a time, as those need gigabytes."""
    for name in ("lint", "workflow", f"types({SHARED})", "cpp", "tutorial"):
        session.notify(name, [])
    shared = ["workspace", "launch", *_for_ops("ascend", "cuda", ops=[SHARED])]
    for name in (*shared, *(name for package in PACKAGES for name in _checks_of(package))):
        session.notify(name, ["--full"])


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
    """Stores what users could save; once that is committed and tagged, checks and builds."""
    package = Package(op)
    if not (stored := package.folder / "tests/stored" / package.version).exists():
        environment = frameworks.installed(session, "mmdet3d") if op == COMPAT.op else _cpu(session)
        command = ["python", "-m", "driving_ops_testing.stored", package.module]
        site = builds.from_wheel(session, package)
        environment.run(*command, package.folder / "tests", sites=[site])
        session.error(f"commit {stored.relative_to(ROOT)}, tag that commit, and run this again")
    problems = package.release_problems(_output(session, "git", "tag", "--points-at", "HEAD"))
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
    environment = frameworks.newest_torch(session) if op == "deformable" else _cpu(session, "peers")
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
    environment = _cpu(session, "plot", "demo")
    with session.chdir(CALLER):
        environment.run("python", "-m", "demo", *session.posargs, sites=[ROOT / "docs", *sites])


@nox.session
def learn(session: nox.Session) -> None:
    """mmdet3d's PointPillars learns the cars of one scan; `-- --help` lists the options."""
    environment = frameworks.installed(session, "mmdet3d")
    command = ["python", "-m", COMPAT.module, str(COMPAT.folder / "examples/learn_cars.py")]
    with session.chdir(CALLER):
        environment.run(*command, *session.posargs)
