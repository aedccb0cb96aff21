"""The interface that both runtimes implement, and the data types that it uses.

Paths differ between runtimes, so commands find things through environment variables:

    $LAB_<LAYER>   the folder of each layer in the stack, such as $LAB_TOOLCHAIN
    $LAB_INPUT     the files that were sent with the job
    $LAB_<VOLUME>  each volume that the job asked for
    $LAB_OUTPUT    a folder whose files are copied back, if the job has an `output`
    $LAB_WORK      the working folder; it, $HOME and $TMPDIR start empty

Every layer's `bin` folder is on PATH, and its `python` folder is on PYTHONPATH.
Nothing that a runtime starts has a network.
"""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Protocol

from lab import state
from lab.case.model import Deviation
from lab.runtime.gpu import Gpu
from lab.settings import RuntimeName

Files = Mapping[str, Path | bytes]  # a Path is a file, or a folder with all its contents
Sink = Callable[[bytes], None]


def discard(_: bytes) -> None:
    """Ignore a chunk of output. This is the default `Sink`."""


@dataclass(frozen=True)
class Base:
    """The operating system that an environment's layers are installed on."""

    image: str  # what the runtime starts from; empty for the host's own system
    pinned: str | None = None  # name@digest, when it came from a registry
    deviations: tuple[Deviation, ...] = ()
    made_from: str = ""  # a description, if it is neither from a registry nor the user's own image

    @property
    def system(self) -> str:
        """An identifier that differs between bases, and is the same for one base on any machine."""
        return self.pinned.rpartition("@")[2] if self.pinned else self.made_from or self.image


@dataclass(frozen=True)
class Layer:
    """One installed part of an environment, such as the toolchain or TVM.

    A layer is a folder, which is filled by running `script` with `sh -e` on top of `parent`.
    """

    name: str
    parent: "Layer | Base"
    script: str
    identity: str  # identifies the `inputs` in the key, so they are fetched only for a build
    inputs: Callable[[], Files] = field(compare=False)
    title: str = field(default="a layer", compare=False)  # shown to users: "TVM 0.26.0"
    env: Mapping[str, str] = field(default_factory=dict)  # values may use $LAB_<LAYER>
    command: tuple[str, ...] = ("bash",)  # the image's default command; part of `identity`
    epoch: int | None = None  # replaces `script` in the key, so rewording it rebuilds nothing
    mounted: bool = False  # Docker stores it as a volume, and so must every layer above it
    # If set, all that the layer depends on besides its inputs. It then fits on any parent.
    shared: str | None = None

    @cached_property
    def key(self) -> str:
        """The layer's cache key: a hash of its parent, script (or epoch), inputs and variables."""
        parent = self.parent
        under = self.shared or (parent.key if isinstance(parent, Layer) else parent.image)
        recipe = self.epoch or self.script
        return f"{self.name}-{state.digest(under, recipe, self.identity, dict(self.env))}"

    @property
    def folder(self) -> str:
        """The path of the layer's folder inside a Docker image."""
        return f"/opt/lab/{self.name}"

    @property
    def stack(self) -> list["Layer"]:
        """This layer and all the layers under it, lowest first."""
        return [*self.parent.stack, self] if isinstance(self.parent, Layer) else [self]


@dataclass(frozen=True)
class Limits:
    """A job's resource limits. None means no limit, which only lab's own builds may ask for."""

    seconds: float | None = None
    memory: int | None = None
    processes: int | None = None
    scratch: int | None = None  # bytes in each of the working folder and $TMPDIR


@dataclass(frozen=True)
class Job:
    """A shell command to run on a read-only layer, without root and without capabilities."""

    layer: Layer
    command: str
    files: Files = field(default_factory=dict)
    env: Mapping[str, str] = field(default_factory=dict)
    volumes: Mapping[str, str] = field(default_factory=dict)  # name: key; they persist by key
    limits: Limits = Limits()
    gpus: tuple[str, ...] = ()  # UUIDs
    output: Path | None = None  # the host folder that the files of $LAB_OUTPUT are copied to
    hermetic: bool = False  # hide the host's /usr/include and /usr/local, if the job could see them

    def variables(self, folders: Mapping[str, object], tmp: str) -> dict[str, str]:
        """Return the job's environment variables, except those that its layers set.

        `folders` maps "input", "output", "work" and each volume's name to the path that the job
        sees.
        """
        named = {f"LAB_{name.upper()}": str(path) for name, path in folders.items()}
        user = {"HOME": tmp, "TMPDIR": tmp, "USER": "nobody"}
        # WSL gives a container every GPU, and CDI overwrites NVIDIA_VISIBLE_DEVICES.
        return {**named, **user, "CUDA_VISIBLE_DEVICES": ",".join(self.gpus), **self.env}


@dataclass(frozen=True)
class Exit:
    """How a job ended: its exit code, and whether it ran out of time or memory."""

    code: int
    timed_out: bool = False
    oom: bool = False


@dataclass(frozen=True)
class Capacity:
    """The CPU cores and the bytes of memory that a runtime can use."""

    cpus: int
    memory: int


class Session(Protocol):
    """A running job that lab communicates with over its standard input and output."""

    def time_limit(self, seconds: float | None) -> AbstractContextManager[None]:
        """Kill the job and mark it as timed out if the block takes longer than `seconds`."""

    def send(self, data: bytes) -> None: ...

    def receive(self, stdout: Sink, stderr: Sink) -> bool:
        """Wait for more output and pass it to the sinks. Return False once the job has ended."""

    def wait(self) -> Exit:
        """Return how the job ended. Call this after `receive` has returned False."""


class Runtime(Protocol):
    """The interface for building layers and running jobs, in Docker or on the host."""

    name: RuntimeName

    def base(self, image: str) -> Base:
        """Return the base image called `image`, or a substitute with a deviation that says why."""

    def has(self, layer: Layer) -> bool: ...

    def missing(self, layer: Layer) -> list[Layer]:
        """Return the mounted layers of the stack that are not installed, lowest first."""

    def ensure(self, layer: Layer) -> None:
        """Build `layer` and any missing layers under it, once even if several processes ask."""

    def locate(self, layer: Layer) -> str:
        """Return the layer's image name (Docker) or the path of its folder (local)."""

    def enforces_limits(self) -> bool:
        """Return whether the runtime enforces a job's limits on memory and processes.

        If it does not, the job must enforce them itself.
        """

    def capacity(self) -> Capacity: ...

    def gpus(self) -> list[Gpu]:
        """Return the GPUs available to jobs, or raise Skipped with the reason if there are none."""

    def start(self, job: Job) -> AbstractContextManager[Session]:
        """Start the job. However the block ends, nothing of the job is left running."""

    def shell(self, job: Job) -> int:
        """Run the job interactively on the user's terminal, and return its exit code."""


def execute(runtime: Runtime, job: Job, stdout: Sink = discard, stderr: Sink = discard) -> Exit:
    """Run a job to completion, passing its output to the sinks, and return how it ended."""
    with runtime.start(job) as session:
        while session.receive(stdout, stderr):
            pass
        return session.wait()
