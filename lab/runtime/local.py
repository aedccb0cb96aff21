"""The local runtime, which needs no Docker: layers are folders and jobs are host processes."""

import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from lab import progress, state
from lab.case.model import Deviation
from lab.errors import MachineError
from lab.runtime import bubblewrap, gpu, layers, owner, seal
from lab.runtime.bases import libc_problem
from lab.runtime.process import spawn
from lab.runtime.protocol import Base, Capacity, Files, Job, Layer, Session
from lab.runtime.tar import write_files
from lab.settings import RuntimeName, Settings


class LocalRuntime:
    """The `Runtime` that runs jobs on the host, in a bubblewrap sandbox if one is available."""

    name: RuntimeName = "local"

    def __init__(self, settings: Settings) -> None:
        if sys.platform != "linux" or platform.machine() != "x86_64":
            raise MachineError(
                f"The local runtime needs Linux on x86-64; this is {sys.platform} on "
                f"{platform.machine()}.",
                "Start Docker, which can emulate it, and leave out --runtime local.",
            )
        if reason := libc_problem(" ".join(platform.libc_ver())):
            raise MachineError(
                f"The local runtime cannot use this machine's system. {reason}",
                "Start Docker, and leave out --runtime local.",
            )
        self.settings = settings
        self._root = settings.home / "local"
        owner.clean_up_dead_processes(settings.home)

    def base(self, image: str) -> Base:
        system = "this machine's system"
        with suppress(OSError):
            release = platform.freedesktop_os_release()
            system = f"this machine's {release['ID']} {release.get('VERSION_ID', '')}".strip()
        reason = "The runtime is local."
        return Base("", deviations=(Deviation.of("base", image, system, reason),), made_from=system)

    def locate(self, layer: Layer) -> str:
        return str(self._root / "layers" / layer.key)

    def has(self, layer: Layer) -> bool:
        return None not in self._seals(layer)

    def _seals(self, layer: Layer) -> list[int | None]:
        """Return when each layer of the stack was marked complete, with None if it is not."""
        return [seal.sealed_at(Path(self.locate(under))) for under in layer.stack]

    def ensure(self, layer: Layer) -> None:
        if not self.has(layer):
            self._unseal_damaged(layer)  # Nothing is built on a damaged layer.
        if unmounted := layers.highest_unmounted(layer):
            layers.ensure(self.settings.home, unmounted, self.has, self._build)
        layers.ensure_mounted(self.settings.home, layer, self.missing, self._fill)

    def missing(self, layer: Layer) -> list[Layer]:
        seals = zip(layer.stack, self._seals(layer), strict=True)
        return [under for under, sealed in seals if under.mounted and sealed is None]

    def _unseal_damaged(self, layer: Layer) -> None:
        """Mark as incomplete each layer of the stack whose files changed, so that it is rebuilt."""
        for under in layer.stack:
            folder, title = Path(self.locate(under)), under.title
            if (sealed := seal.sealed_at(folder)) and (file := seal.damaged_file(folder)):
                with state.locked(self.settings.home, under.key, title):
                    if seal.sealed_at(folder) == sealed:  # Otherwise another lab has rebuilt it.
                        progress.notice(f"The layer of {title} is damaged at {file}.")
                        (folder / seal.SEAL).unlink()

    @contextmanager
    def _verified(self, layer: Layer) -> Iterator[None]:
        """Verify the layers' files while the block runs, and raise MachineError if any changed.

        The check runs in a background thread, so it adds no waiting time.
        """
        before = self._seals(layer)
        try:
            with ThreadPoolExecutor(1) as thread:
                checked = thread.submit(self._unseal_damaged, layer)
                yield
                checked.result()
        finally:
            if None in before or self._seals(layer) != before:
                raise MachineError(
                    "A layer was damaged or removed, so the run does not count.",
                    "Run it again, and lab builds the layer anew.",
                )

    def enforces_limits(self) -> bool:
        return False

    def capacity(self) -> Capacity:
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        # If lab itself runs in a container, as in CI, its cgroup may allow less than the host has.
        for limit in ("memory.max", "memory/memory.limit_in_bytes"):
            with suppress(OSError, ValueError):
                memory = min(memory, int(Path("/sys/fs/cgroup", limit).read_text()))
        return Capacity(len(os.sched_getaffinity(0)), memory)

    def gpus(self) -> list[gpu.Gpu]:
        return gpu.host_gpus()

    @contextmanager
    def start(self, job: Job) -> Iterator[Session]:
        with (
            self._verified(job.layer),
            self._staged(job) as (argv, env),
            spawn(argv, env, job.limits.seconds) as session,
        ):
            yield session

    def shell(self, job: Job) -> int:
        with self._verified(job.layer), self._staged(job) as (argv, env):
            return subprocess.call(argv, env=env)

    def _build(self, layer: Layer, inputs: Files) -> None:
        batch = layers.Batch([replace(layer, inputs=lambda: inputs)])
        self._fill(batch, batch.inputs())

    def _fill(self, batch: layers.Batch, inputs: Files) -> None:
        # A layer is built in its final folder, since conda writes that path into files. It counts
        # as complete only after it is sealed.
        folders = [Path(self.locate(layer)) for layer in batch.layers]
        for folder in folders:
            (folder / seal.SEAL).unlink(missing_ok=True)
            state.remove_tree(folder)
            folder.mkdir(parents=True)
        job = Job(batch.layers[-1], batch.script(), inputs)
        try:
            with self._staged(job, building=folders) as (argv, env), spawn(argv, env) as session:
                layers.finish_build(batch.title, session)
        except BaseException:
            for folder in folders:
                state.remove_tree(folder)
            raise
        for folder in folders:
            seal.seal(folder)

    @contextmanager
    def _staged(
        self, job: Job, building: Sequence[Path] = ()
    ) -> Iterator[tuple[list[str], dict[str, str]]]:
        """Create the folders that `job` needs, and yield its command line and environment.

        `building` has the folders of the layers being built, which the job may write to. After the
        block, the job's output files are copied to `job.output`.
        """
        layers.record_use(self.settings.home, job.volumes.values())
        volumes = {name: self._root / "volumes" / key for name, key in job.volumes.items()}
        with owner.scratch(self.settings.home) as scratch:
            job_folders = {name: scratch / name for name in ("input", "output", "work", "tmp")}
            for folder in (*job_folders.values(), *volumes.values()):
                folder.mkdir(parents=True, exist_ok=True)
            write_files(job_folders["input"], job.files)
            readable = [
                *(Path(self.locate(under)) for under in job.layer.stack),
                job_folders["input"],
            ]
            writable = [job_folders["output"], *volumes.values(), *building]
            wrapper = bubblewrap.confine(job, readable, writable, job_folders)
            work, tmp = (
                ("/case", "/tmp")
                if wrapper
                else (str(job_folders["work"]), str(job_folders["tmp"]))
            )
            env = layers.variables(job.layer, self.locate)
            # With no sandbox, Python could rewrite the bytecode of a sealed layer.
            env |= {} if wrapper else {"PYTHONDONTWRITEBYTECODE": "1"}
            env |= job.variables({**job_folders, **volumes, "work": work}, tmp)
            yield [*wrapper, "/bin/sh", "-c", f'cd "$LAB_WORK"\n{job.command}'], env
            if job.output:
                shutil.copytree(
                    job_folders["output"], job.output, symlinks=True, dirs_exist_ok=True
                )
