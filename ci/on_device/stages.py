"""What each stage runs, in order of value."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from shutil import which

from ..workspace import Package
from .settings import SHARED, Job, Phase, Sanitizer, Settings

_STREAMS = "test_stream_"
# Each kernel at least once, on little data: sanitizers are slow.
_EVERY_KERNEL = "(test_matches_reference and float32) or rare_kernel"
_AWKWARD = "test_matches_reference or rare_kernel or strides or empty or damaged"
_CHECKS = {
    "memcheck": _AWKWARD,
    "racecheck": _EVERY_KERNEL,
    "initcheck": _EVERY_KERNEL,
    "synccheck": _EVERY_KERNEL,
}


def preparation(settings: Settings) -> list[Phase]:
    """The CPU kernels, which give the expected results and some of the inputs."""
    arguments = [*_items("builds", "build_cpu_kernels"), "--backend=cpu"]
    jobs = [Job(op, "build", arguments, patience=math.inf, builds=True) for op in settings.ops]
    return [] if settings.installed else [Phase(jobs)]


def correctness(settings: Settings) -> list[Phase]:
    ordinary = ["--full", "-mnot large"]
    suite = _tests(settings, "suite", f"not {_STREAMS}", ordinary) + _shared(settings, "suite")
    jobs = [
        *_split(_model_sizes(settings, "model sizes"), settings.workers // 4),
        *_split(suite, settings.workers // 2),
        *_tests(settings, "streams", _STREAMS, ordinary),
    ]
    # These need gigabytes each.
    return [Phase(jobs), Phase(_tests(settings, "large", "", ["--full", "-mlarge"]), alone=True)]


def sanitizers(settings: Settings) -> list[Phase]:
    jobs = []
    for check, words in _CHECKS.items():
        sanitizer = sanitizer_for(settings.kind, check)
        if not which(sanitizer.command[0]):
            arguments = _items("builds", "lack_sanitizer")
            return [Phase([Job(settings.ops[0], "no sanitizer", arguments)])]
        tests = _tests(settings, check, words, ["-mnot integration and not large"])
        jobs += _under(sanitizer, _split(tests, settings.workers // 8))
    memcheck = sanitizer_for(settings.kind, "memcheck")
    slowest = _split(_model_sizes(settings, "memcheck at model sizes"), settings.workers // 8)
    return [Phase(jobs + _under(memcheck, slowest))]


def timings(settings: Settings) -> list[Phase]:
    wall = _measures(settings, "wall time", "timings", "wall_time")
    # In processes of their own: once a profiler has attached, every launch costs more.
    device = _measures(settings, "device time", "timings", "device_time")
    return [Phase(_warm_ups(wall)), Phase([*wall, *device], alone=True)]


def sweep(settings: Settings) -> list[Phase]:
    jobs = _measures(settings, "sweep", "sweep", "other_tiling")
    return [Phase(_split(_warm_ups(jobs), settings.workers // 2)), Phase(jobs, alone=True)]


STAGES: dict[str, Callable[[Settings], list[Phase]]] = {
    stage.__name__: stage for stage in (correctness, sanitizers, timings, sweep)
}


def sanitizer_for(kind: str, check: str) -> Sanitizer:
    """torch's memory pools would hide where one tensor ends and the next begins."""
    if kind == "npu":
        variables = {
            "PYTORCH_NO_NPU_MEMORY_CACHING": "1",
            "TRITON_ENABLE_SANITIZER": "1",
            # Kernels cached by the other stages lack the instrumentation.
            "TRITON_ALWAYS_COMPILE": "1",
        }
        command = ["mssanitizer", f"--tool={check}", "--"]
        return Sanitizer(command, r"====== (ERROR|WARNING)\b", variables)
    options = ["--report-api-errors=no", "--launch-timeout=0", "--show-backtrace=device"]
    return Sanitizer(
        ["compute-sanitizer", f"--tool={check}", "--target-processes=application-only", *options],
        # The sanitizer starts a line with exactly nine "="; pytest's headings have more.
        r"(?<!=)={9} (?!COMPUTE-SANITIZER|\w+ SUMMARY: 0 |Target application returned)\w",
        {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"},
    )


def _under(sanitizer: Sanitizer, jobs: Sequence[Job]) -> list[Job]:
    return [replace(job, sanitizer=sanitizer) for job in jobs]


def _tests(settings: Settings, group: str, words: str, options: Sequence[str]) -> list[Job]:
    arguments = [*_keywords(words, settings.only), *options]
    return [Job(op, group, [str(Package(op).folder / "tests"), *arguments]) for op in settings.ops]


def _model_sizes(settings: Settings, group: str) -> list[Job]:
    return [
        Job(op, group, ["ci/tests/models", "--full", *_keywords(f"{op}:", settings.only)])
        for op in settings.ops
    ]


def _shared(settings: Settings, group: str) -> list[Job]:
    arguments = ["ci/tests/accelerator", "--full", *_keywords(settings.only)]
    return [Job(SHARED, group, arguments)] if settings.with_shared else []


def _measures(settings: Settings, group: str, module: str, function: str) -> list[Job]:
    arguments = [*_items(module, function), *_keywords(settings.only)]
    return [Job(op, group, arguments, patience=90) for op in settings.ops]


def _items(module: str, function: str) -> list[str]:
    """The arguments that make pytest run a function of this package as it would a test."""
    path = Path(__file__).with_name("items") / f"{module}.py"
    return [str(path), "-oconsider_namespace_packages=true", f"-opython_functions={function}"]


def _keywords(*expressions: str) -> list[str]:
    return ["-k", " and ".join(f"({words})" for words in expressions if words)]


def _warm_ups(jobs: Sequence[Job]) -> list[Job]:
    return [replace(job, warms_up=True) for job in jobs]


def _split(jobs: Sequence[Job], shards: int) -> list[Job]:
    """The packages take turns, so that a deadline finds each of them partly done."""
    shards = max(shards, 1)
    return [replace(job, shard=shard, shards=shards) for shard in range(shards) for job in jobs]
