"""What the user asked for, and what a worker process is given to do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..workspace import OPS, Package

KERNEL_OPS = [op for op in OPS if (Package(op).folder / "CMakeLists.txt").exists()]
SHARED = "_shared"


@dataclass(frozen=True)
class Settings:
    backend: str
    ops: Sequence[str]
    with_shared: bool = False
    only: str = ""
    workers: int = 1
    installed: bool = False

    @property
    def kind(self) -> str:
        return self.backend.partition("-")[0]


@dataclass(frozen=True)
class Sanitizer:
    """A command that goes before Python's, and the pattern of a line in which it complains."""

    command: Sequence[str]
    finding: str
    variables: Mapping[str, str]


@dataclass(frozen=True)
class Job:
    """One pytest process: every `shards`th item of a package's group of items.

    patience: the seconds after which an item counts as hung.
    builds: its items leave files that this machine may lack, so they run every time.
    warms_up: it only fills Triton's cache for a later job, so only its failures are saved.
    """

    package: str
    group: str
    arguments: Sequence[str]
    shard: int = 0
    shards: int = 1
    patience: float = 180
    builds: bool = False
    warms_up: bool = False
    sanitizer: Sanitizer | None = None

    @property
    def process(self) -> str:
        """Stands in a test's place in the records about the process itself."""
        return f"({'warm-up' if self.warms_up else 'process'} {self.shard + 1} of {self.shards})"


@dataclass(frozen=True)
class Phase:
    """Jobs that start in order, side by side unless `alone`. The next phase waits for them all."""

    jobs: Sequence[Job]
    alone: bool = False


@dataclass(frozen=True)
class Assignment:
    """A job as its worker gets it, with `source` the fingerprint of the package.

    status: the file in which the worker keeps the name of its item, or the reason why it ended.
    stop_at: when to start no further item, on the clock of `time.monotonic`.
    """

    job: Job
    source: str
    journal: Path
    status: Path
    stop_at: float

    @property
    def name(self) -> str:
        """Differs between two starts of one job."""
        return self.status.name


# Why a worker ended.
FINISHED, OUT_OF_TIME, DEVICE_LOST = "(finished)", "(out of time)", "(device lost)"
