"""What the rest of lab asks of a runtime.

Paths differ between runtimes, so commands find things through variables:

    $LAB_<LAYER>   the folder of each layer in the stack, such as $LAB_TOOLCHAIN
    $LAB_INPUT     the files that were sent along
    $LAB_<VOLUME>  each volume that the job asked for
    $LAB_OUTPUT    a folder whose files come back, if the job has an `output`
    $LAB_WORK      the working folder; it, $HOME and $TMPDIR start empty

The `bin` of every layer is on PATH, and its `python` on PYTHONPATH.
Nothing that a runtime starts has a network.
"""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from lab import state
from lab.case.model import Deviation
from lab.runtime.gpu import Gpu
from lab.settings import RuntimeName

Files = Mapping[str, Path | bytes]  # a Path is a file, or a folder with all that it holds
Sink = Callable[[bytes], None]


def discard(_: bytes) -> None:
    """The sink for output that nobody reads."""


@dataclass(frozen=True)
class Base:
    """The operating system under the layers."""

    image: str  # what the runtime starts from; empty for the host's own system
    pinned: str | None = None  # name@digest, when it came from a registry
    deviations: tuple[Deviation, ...] = ()
    made_from: str = ""  # what it is, if it came from no registry and is not the user's own image

    @property
    def system(self) -> str:
        """A name that differs between two bases, and is the same for one base on every machine."""
        return self.pinned.rpartition("@")[2] if self.pinned else self.made_from or self.image


@dataclass(frozen=True)
class Layer:
    """One folder, filled by running `script` with `sh -e` on top of `parent`."""

    name: str
    parent: "Layer | Base"
    script: str
    identity: str  # stands for what `inputs` gives, which is fetched only to build
    inputs: Callable[[], Files] = field(compare=False)
    title: str = field(default="a layer", compare=False)  # for people: "TVM 0.26.0"
    env: Mapping[str, str] = field(default_factory=dict)  # values may use $LAB_<LAYER>
    command: tuple[str, ...] = ("bash",)  # what its image runs by itself; part of `identity`
    epoch: int | None = None  # stands for `script` in the key, so that rewording it costs nothing
    mounted: bool = False  # for the top of a stack that needs no image: Docker keeps it as a volume

    @property
    def key(self) -> str:
        under = self.parent.key if isinstance(self.parent, Layer) else self.parent.image
        recipe = self.epoch or self.script
        return f"{self.name}-{state.digest(under, recipe, self.identity, dict(self.env))}"

    @property
    def folder(self) -> str:
        """Where it is in an image."""
        return f"/opt/lab/{self.name}"

    @property
    def stack(self) -> list["Layer"]:
        """This layer and those under it, lowest first."""
        return [*self.parent.stack, self] if isinstance(self.parent, Layer) else [self]


@dataclass(frozen=True)
class Limits:
    """None is no limit, which only lab's own builds may ask for."""

    seconds: float | None = None
    memory: int | None = None
    processes: int | None = None
    scratch: int | None = None  # bytes in each of the working folder and $TMPDIR


@dataclass(frozen=True)
class Job:
    """A command for `sh -c`, run with no root and no capabilities on a read-only layer."""

    layer: Layer
    command: str
    files: Files = field(default_factory=dict)
    env: Mapping[str, str] = field(default_factory=dict)
    volumes: Mapping[str, str] = field(default_factory=dict)  # name: key; they persist by key
    limits: Limits = Limits()
    gpus: tuple[str, ...] = ()  # UUIDs
    output: Path | None = None  # the folder that gets the files of $LAB_OUTPUT
    hermetic: bool = False  # hide the headers and add-ons of the host, where a job would see them

    def variables(self, folders: Mapping[str, object], tmp: str) -> dict[str, str]:
        """All but those of its layers. `folders` are its input, output, work and volumes."""
        named = {f"LAB_{name.upper()}": str(path) for name, path in folders.items()}
        user = {"HOME": tmp, "TMPDIR": tmp, "USER": "nobody"}
        # WSL gives a container every card, and CDI overwrites NVIDIA_VISIBLE_DEVICES.
        return {**named, **user, "CUDA_VISIBLE_DEVICES": ",".join(self.gpus), **self.env}


@dataclass(frozen=True)
class Exit:
    code: int
    timed_out: bool = False
    oom: bool = False


@dataclass(frozen=True)
class Capacity:
    cpus: int
    memory: int


class Session(Protocol):
    """A job that keeps running, and talks over its standard input and output."""

    def time_limit(self, seconds: float | None) -> AbstractContextManager[None]:
        """End the job, as timed out, if the block takes longer."""

    def send(self, data: bytes) -> None: ...

    def receive(self, stdout: Sink, stderr: Sink) -> bool:
        """Wait for more output and pass it on. False once the job has ended."""

    def wait(self) -> Exit:
        """How the job ended. Call it after `receive` has returned False."""


class Runtime(Protocol):
    name: RuntimeName

    def base(self, image: str) -> Base:
        """The named image, or what stands in for it."""

    def has(self, layer: Layer) -> bool: ...

    def ensure(self, layer: Layer) -> None:
        """Build what is missing of the layer's stack, once even if several labs ask."""

    def locate(self, layer: Layer) -> str:
        """The layer's image or folder."""

    def enforces_limits(self) -> bool:
        """Whether it holds a job to its memory and processes. If not, the job must see to that."""

    def capacity(self) -> Capacity: ...

    def gpus(self) -> list[Gpu]:
        """The cards that a job could be given. Raises Skipped, with the reason, for none."""

    def start(self, job: Job) -> AbstractContextManager[Session]:
        """Start the job. However the block ends, nothing of the job is left running."""

    def shell(self, job: Job) -> int:
        """Run the job on the user's terminal."""


def execute(runtime: Runtime, job: Job, stdout: Sink = discard, stderr: Sink = discard) -> Exit:
    """Run a job to its end."""
    with runtime.start(job) as session:
        while session.receive(stdout, stderr):
            pass
        return session.wait()
