"""Layers as folders, and jobs as processes: under bubblewrap, where that works."""

import os
import platform
import selectors
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from pathlib import Path

from lab import state
from lab.case.model import Deviation
from lab.errors import MachineError
from lab.runtime import bubblewrap, gpu, layers, owner
from lab.runtime.archive import flatten
from lab.runtime.protocol import Base, Capacity, Exit, Files, Job, Layer, Session, Sink
from lab.settings import RuntimeName, Settings

_COMPLETE = ".complete"
# A job gets this long after SIGTERM to end the processes that have left its group.
_NOTICE_SECONDS = 2
# Stops the job's process group once lab's end of a pipe closes, which no kill of lab can prevent.
_LIFELINE = (
    f'(trap "" TERM; read _ </dev/fd/"$0"; kill 0; sleep {_NOTICE_SECONDS}; kill -9 0) '
    '>/dev/null 2>&1 & exec "$@"'
)


class LocalRuntime:
    name: RuntimeName = "local"

    def __init__(self, settings: Settings) -> None:
        if sys.platform != "linux" or platform.machine() != "x86_64":
            raise MachineError(
                f"The local runtime needs Linux on x86-64; this is {sys.platform} on "
                f"{platform.machine()}.",
                "Start Docker, which can emulate it, and leave out --runtime local.",
            )
        self.settings = settings
        self._root = settings.home / "local"
        owner.clear_dead(settings.home)

    def base(self, image: str) -> Base:
        system = "this machine's system"
        with suppress(OSError):
            system += f" ({platform.freedesktop_os_release()['PRETTY_NAME']})"
        reason = "The local runtime has no base image."
        return Base(
            "", deviations=(Deviation(pin="base", wanted=image, used=system, reason=reason),)
        )

    def locate(self, layer: Layer) -> str:
        return str(self._root / "layers" / layer.key)

    def has(self, layer: Layer) -> bool:
        return all(Path(self.locate(under), _COMPLETE).exists() for under in layer.stack)

    def ensure(self, layer: Layer) -> None:
        layers.ensure(self.settings.home, layer, self.has, self._build)

    def capacity(self) -> Capacity:
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        # A runner that is itself a container has less than its host.
        for limit in ("memory.max", "memory/memory.limit_in_bytes"):
            with suppress(OSError, ValueError):
                memory = min(memory, int(Path("/sys/fs/cgroup", limit).read_text()))
        return Capacity(len(os.sched_getaffinity(0)), memory)

    def gpus(self) -> list[gpu.Gpu]:
        return gpu.host_gpus()

    @contextmanager
    def start(self, job: Job) -> Iterator[Session]:
        with self._staged(job) as (argv, env), _spawn(argv, env, job.limits.seconds) as session:
            yield session

    def shell(self, job: Job) -> int:
        with self._staged(job) as (argv, env):
            return subprocess.call(argv, env=env)

    def _build(self, layer: Layer, inputs: Files) -> None:
        # Built in place, since conda writes its prefix into files. The mark makes it count.
        folder = Path(self.locate(layer))
        (folder / _COMPLETE).unlink(missing_ok=True)
        state.remove_tree(folder)
        folder.mkdir(parents=True)
        job = Job(layer, f'set -e; cd "$HOME"\n{layer.script}', inputs)
        try:
            with self._staged(job, building=folder) as (argv, env), _spawn(argv, env) as session:
                layers.finish_build(layer.title or layer.name, session)
        except BaseException:
            state.remove_tree(folder)
            raise
        (folder / _COMPLETE).touch()

    @contextmanager
    def _staged(
        self, job: Job, building: Path | None = None
    ) -> Iterator[tuple[list[str], dict[str, str]]]:
        """The command line and the variables for `job`, with its folders in place."""
        layers.record_use(self.settings.home, job.volumes.values())
        volumes = {name: self._root / "volumes" / key for name, key in job.volumes.items()}
        with owner.scratch(self.settings.home) as scratch:
            own = {name: scratch / name for name in ("input", "output", "work", "tmp")}
            for folder in (*own.values(), *volumes.values()):
                folder.mkdir(parents=True, exist_ok=True)
            _place(job.files, own["input"])
            view = bubblewrap.View(
                readable=[*(Path(self.locate(under)) for under in job.layer.stack), own["input"]],
                writable=[own["output"], *volumes.values(), *filter(None, [building])],
                work=own["work"],
                tmp=own["tmp"],
                room=job.limits.scratch,
                gpus=bool(job.gpus),
            )
            wrapper, work, tmp = bubblewrap.confine(view)
            env = {
                **layers.variables(job.layer, self.locate),
                **{f"LAB_{name.upper()}": str(path) for name, path in (own | volumes).items()},
                "LAB_WORK": work,
                "HOME": tmp,
                "TMPDIR": tmp,
                "USER": "nobody",
                "CUDA_VISIBLE_DEVICES": ",".join(job.gpus),
                **job.env,
            }
            yield [*wrapper, "/bin/sh", "-c", f'cd "$LAB_WORK"\n{job.command}'], env
            if job.output:
                shutil.copytree(own["output"], job.output, symlinks=True, dirs_exist_ok=True)


class ProcessSession:
    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin and process.stdout and process.stderr
        self._process = process
        self._input = process.stdin
        self._expired = threading.Event()
        self._streams = selectors.PollSelector()
        self._streams.register(process.stdout, selectors.EVENT_READ, "stdout")
        self._streams.register(process.stderr, selectors.EVENT_READ, "stderr")

    def time_limit(self, seconds: float | None) -> AbstractContextManager[None]:
        return owner.deadline(seconds, partial(_stop_group, self._process), self._expired)

    def send(self, data: bytes) -> None:
        with suppress(BrokenPipeError):
            while data:
                data = data[os.write(self._input.fileno(), data) :]

    def receive(self, stdout: Sink, stderr: Sink) -> bool:
        while self._streams.get_map():
            ready = self._streams.select(timeout=0.5)
            if not ready and self._process.poll() is not None:
                break  # Only strays hold the pipes open.
            for stream, _ in ready:
                if data := os.read(stream.fd, 1 << 16):
                    (stdout if stream.data == "stdout" else stderr)(data)
                    return True
                self._streams.unregister(stream.fd)
        return False

    def wait(self) -> Exit:
        code = self._process.wait()
        return Exit(128 - code if code < 0 else code, self._expired.is_set())


@contextmanager
def _spawn(
    argv: Sequence[str], env: Mapping[str, str], seconds: float | None = None
) -> Iterator[ProcessSession]:
    theirs, ours = os.pipe()
    pipe = subprocess.PIPE
    with (
        open(theirs, "rb"),
        open(ours, "wb"),
        subprocess.Popen(
            ["/bin/sh", "-c", _LIFELINE, str(theirs), *argv],
            env=env,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            pass_fds=[theirs],
            start_new_session=True,
        ) as process,
    ):
        kill = partial(_stop_group, process)
        try:
            session = ProcessSession(process)
            with owner.stoppable(kill), session.time_limit(seconds):
                yield session
        finally:
            kill()


def _stop_group(process: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            process.wait(_NOTICE_SECONDS)
        os.killpg(process.pid, signal.SIGKILL)


def _place(files: Files, folder: Path) -> None:
    for name, content in flatten(files):
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, bytes):
            path.write_bytes(content)
        else:
            shutil.copy2(content, path, follow_symlinks=False)
