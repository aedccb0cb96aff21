"""The Docker runtime, which stores layers as images and runs jobs as containers."""

import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any, cast

from docker.types import DeviceRequest, Mount, Ulimit

from lab import progress
from lab.errors import InputError, Skipped
from lab.runtime import base_image, container, gpu, layers, owner
from lab.runtime.container import EXCHANGE, Container
from lab.runtime.engine import MADE_BY_LAB, Engine
from lab.runtime.mounted import MountedLayers
from lab.runtime.protocol import Base, Capacity, Files, Job, Layer, Session
from lab.runtime.session import run_for_output, run_installer, running
from lab.runtime.tar import small_tar
from lab.settings import RuntimeName, Settings

_NOBODY = 65534
_WORK = "/work"
# Files up to this size go in on standard input, which saves making and filling a volume.
_INLINE = 2 << 20


class DockerRuntime:
    name: RuntimeName = "docker"

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.engine = Engine()
        self._substitutes: dict[str, Base] = {}
        self._mounted = MountedLayers(self.engine, settings)
        if (arch := self.engine.version.get("Arch")) != "amd64":
            progress.notice(
                f"The engine runs on {arch}, so it will emulate linux/amd64: "
                "expect runs and builds to be several times slower."
            )
        owner.clean_up_dead_processes(
            settings.home, partial(container.remove_owned_by, self.engine)
        )

    def base(self, image: str) -> Base:
        # A substitute image is kept for the whole command, even if the registry answers later.
        base = self._substitutes.get(image) or base_image.resolve_base_image(
            self.engine, self.settings, image
        )
        return self._substitutes.setdefault(image, base) if base.deviations else base

    def locate(self, layer: Layer) -> str:
        if (image := layers.highest_unmounted(layer)) is None:
            return cast(Base, layer.stack[0].parent).image
        name, _, key = image.key.rpartition("-")
        return f"{self.settings.image_prefix}/{name}:{key}"

    def has(self, layer: Layer) -> bool:
        has_image = not layers.highest_unmounted(layer) or self.engine.image(self.locate(layer))
        return bool(has_image) and not self._mounted.missing(layer)

    def missing(self, layer: Layer) -> list[Layer]:
        return self._mounted.missing(layer)

    def ensure(self, layer: Layer) -> None:
        if image := layers.highest_unmounted(layer):
            layers.ensure(self.settings.home, image, self.has, self._build)
        self._mounted.ensure(layer, self.locate(layer))

    def enforces_limits(self) -> bool:
        return not self._ignored_limits

    @cached_property
    def _ignored_limits(self) -> list[str]:
        if ignored := self.engine.ignored_limits():
            progress.notice(
                f"The engine ignores limits on {' and '.join(ignored)}, so lab watches them "
                "itself, and a burst can overshoot."
            )
        return ignored

    def capacity(self) -> Capacity:
        return Capacity(self.engine.info["NCPU"], self.engine.info["MemTotal"])

    def gpus(self) -> list[gpu.Gpu]:
        return gpu.host_gpus() if self.engine.is_on_this_host else self._engine_gpus()

    def _engine_gpus(self) -> list[gpu.Gpu]:
        """List the GPUs from inside a container, for when lab is not on the engine's host."""
        script = f"{shlex.join(gpu.QUERY)} || {shlex.join(gpu.OLD_QUERY)}"
        image, everything = self.base(self.settings.base).image, [self._gpu_request(())]
        with container.create(
            self.engine, self.settings, image, script, {}, device_requests=everything
        ) as created:
            if found := gpu.parse_listing(run_for_output(created)[1]):
                return found
        raise Skipped("It needs a GPU, and the engine gave a container none.")

    def _gpu_request(self, uuids: Sequence[str]) -> DeviceRequest:
        """Return a request for the GPUs with these UUIDs, or for all if none is named."""
        if self.engine.is_podman:  # It ignores every request but one by CDI name.
            names = [f"nvidia.com/gpu={uuid}" for uuid in uuids or ["all"]]
            return DeviceRequest(driver="cdi", device_ids=names)
        which: dict[str, Any] = {"device_ids": list(uuids)} if uuids else {"count": -1}
        return DeviceRequest(**which, capabilities=[["gpu"]])

    @contextmanager
    def start(self, job: Job) -> Iterator[Session]:
        archive = None if job.volumes or job.output else small_tar(job.files, _INLINE)
        with self._create(job, inline=len(archive or b"")) as created:
            with running(created, job.limits.seconds) as session:
                session.send(archive or b"")
                yield session
            if job.output:
                created.fetch("output", job.output)

    def shell(self, job: Job) -> int:
        from lab.runtime import terminal

        with self._create(job, tty=terminal.is_interactive()) as created:
            return terminal.connect(created)

    def tag(self, layer: Layer, name: str) -> None:
        """Tag the layer's image with a name that the user chose."""
        if not re.fullmatch(r"([\w.-]+(:\d+)?/)?[a-z0-9]+([._/-]+[a-z0-9]+)*(:\w[\w.-]*)?", name):
            raise InputError(f"{name!r} is not an image name.", "Use one like my-case:1.")
        with self.engine.calls() as api:
            api.tag(self.locate(layer), *container.split_tag(name), force=True)

    def _build(self, layer: Layer, inputs: Files) -> None:
        under = layer.parent
        parent = self.locate(under) if isinstance(under, Layer) else under.image
        env = layers.variables(layer)
        # Set in the script, since the container's own variables are committed with it.
        script = (
            f"set -e; export LAB_INPUT={EXCHANGE}/input HOME={EXCHANGE}/tmp TMPDIR={EXCHANGE}/tmp\n"
            f'mkdir -p {layer.folder} {_WORK}; cd "$HOME"\n{layer.script}'
        )
        with container.create(self.engine, self.settings, parent, script, env) as created:
            created.put(inputs, ["tmp"])
            run_installer(created, layer.title)
            created.commit(self.locate(layer), Cmd=list(layer.command), WorkingDir=_WORK)

    @contextmanager
    def _create(self, job: Job, tty: bool = False, inline: int = 0) -> Iterator[Container]:
        """Create the job's container and copy its files in.

        If `inline` is not 0, the files come instead as a tar file of that many bytes on stdin.
        """
        command = f"{self._mounted.guard(job.layer.stack)}cd {_WORK}\n{job.command}"
        config = self._confinement(job)
        if inline:
            command = f"head -c {inline} | tar -xmf - -C {EXCHANGE} || exit\n{command}"
            config["tmpfs"][EXCHANGE] = self._tmpfs(8 * _INLINE)
        volumes = {name: f"volumes/{name}" for name in job.volumes}
        exchanged = {"input": "input", "output": "output", **volumes}
        folders = {name: f"{EXCHANGE}/{path}" for name, path in exchanged.items()}
        env = layers.variables(job.layer) if job.layer.mounted else {}
        # Under NVIDIA's runtime this variable alone hands over cards, whatever is requested.
        env["NVIDIA_VISIBLE_DEVICES"] = ",".join(job.gpus) or "void"
        env["NVIDIA_DRIVER_CAPABILITIES"] = "compute,utility"
        env |= job.variables(folders | {"work": _WORK}, "/tmp")
        prefix = self.settings.image_prefix
        mounts = [
            Mount(f"{EXCHANGE}/{volumes[name]}", f"{prefix}-{key}", labels={MADE_BY_LAB: prefix})
            for name, key in job.volumes.items()
        ]
        for mount in mounts if self.engine.is_podman else ():  # It drops a mount's labels.
            with self.engine.calls() as api:
                api.create_volume(mount["Source"], labels={MADE_BY_LAB: prefix})
        layers.record_use(self.settings.home, job.volumes.values())
        image, user = self.locate(job.layer), f"{_NOBODY}:{_NOBODY}"
        config |= {"user": user, "tty": tty, "mounts": [*mounts, *self._mounted.mounts(job.layer)]}
        with container.create(self.engine, self.settings, image, command, env, **config) as created:
            if not inline:
                created.put(job.files, [*volumes.values(), *(["output"] if job.output else [])])
            yield created

    def _confinement(self, job: Job) -> dict[str, Any]:
        """Return the engine's options that sandbox a job and limit its resources."""
        limits = job.limits
        return {
            "init": True,  # as PID 1, the job would ignore signals and reap no orphan
            "read_only": True,
            "cap_drop": ["ALL"],
            "security_opt": ["no-new-privileges"],
            "tmpfs": dict.fromkeys((_WORK, "/tmp"), self._tmpfs(limits.scratch)),
            "shm_size": limits.scratch or 1 << 30,
            "mem_limit": limits.memory,
            "memswap_limit": limits.memory,
            "pids_limit": limits.processes,
            "ulimits": [Ulimit(name="core", soft=0, hard=0)],
            "device_requests": [self._gpu_request(job.gpus)] if job.gpus else None,
        }

    def _tmpfs(self, size: int | None) -> str:
        # Podman refuses uid and gid, and has a letter for "the container's user".
        owned = "U" if self.engine.is_podman else f"uid={_NOBODY},gid={_NOBODY}"
        return f"rw,exec,{owned}" + (f",size={size}" if size else "")
