"""One container, from its creation to its certain removal."""

import re
import struct
import threading
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import docker.errors
from docker.types import LogConfig, Mount
from docker.utils import parse_repository_tag
from docker.utils.socket import STDOUT, read

from lab.errors import MachineError, Skipped
from lab.runtime import layers, owner
from lab.runtime.archive import stream_tar, unpack_tar
from lab.runtime.engine import MADE_BY_LAB, OWNER, PLATFORM, Engine
from lab.runtime.protocol import Exit, Files, Sink
from lab.settings import Settings
from lab.text import from_output

# A volume of the container's own: it takes files although the root is read-only, and it is left
# out of a commit.
EXCHANGE = "/lab"
_HEADER = struct.Struct(">BxxxL")
# More than a TLS record holds. The SDK's own reader takes less, and then waits on the descriptor
# for bytes that TLS has already decrypted.
_CHUNK = 1 << 16


class Container:
    """While it is `running`, it is a session."""

    def __init__(self, engine: Engine, name: str) -> None:
        self.engine, self.name, self._expired = engine, name, threading.Event()

    def put(self, files: Files, open_folders: Iterable[str] = ()) -> None:
        with self.engine.calls() as api:
            api.put_archive(self.name, EXCHANGE, stream_tar(files, open_folders))

    def fetch(self, folder: str, into: Path) -> None:
        with self.engine.calls() as api:
            unpack_tar(api.get_archive(self.name, f"{EXCHANGE}/{folder}")[0], into)

    def kill(self) -> None:
        with suppress(MachineError), self.engine.calls() as api:
            api.kill(self.name)

    def attach_and_start(self) -> Any:
        """The socket to its streams, opened first so that no output is missed."""
        with self.engine.calls() as api:
            streams = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
            try:
                socket = api.attach_socket(self.name, params=streams)  # where Podman finds devices
                api.start(self.name)
            except docker.errors.APIError as error:
                if not re.search("device driver|nvidia|GPU|CDI", str(error.explanation)):
                    raise
                raise Skipped(
                    f"It needs a GPU, and the engine cannot give one: {error.explanation}.",
                    "Install the NVIDIA Container Toolkit, or use --runtime local.",
                ) from None
        return socket

    @contextmanager
    def running(self, seconds: float | None = None) -> Iterator[Self]:
        with closing(self.attach_and_start()) as socket, closing(raw(socket)) as self._socket:
            self._frames = frames(socket)
            with owner.stoppable(self.kill), self.time_limit(seconds):
                yield self

    def time_limit(self, seconds: float | None) -> AbstractContextManager[None]:
        return owner.deadline(seconds, self.kill, self._expired)

    def send(self, data: bytes) -> None:
        # If the other end is gone, `receive` and `wait` tell why.
        with suppress(OSError):
            self._socket.sendall(data)

    def receive(self, stdout: Sink, stderr: Sink) -> bool:
        try:
            is_stdout, data = next(self._frames)
        except (StopIteration, OSError):
            return False
        (stdout if is_stdout else stderr)(data)
        return True

    def wait(self) -> Exit:
        timed_out = self._expired.is_set()
        with self.engine.calls() as api:
            code = api.wait(self.name)["StatusCode"]
            oom = code != 0 and api.inspect_container(self.name)["State"]["OOMKilled"]
        return Exit(code, timed_out, oom)

    def output(self) -> tuple[int, str]:
        """Run a short command to its end. Its exit code, and all that it printed."""
        said = bytearray()
        with self.running(60) as session:
            while session.receive(said.extend, said.extend):
                pass
            return session.wait().code, from_output(said).strip()

    def build(self, title: str, image: str, **config: Any) -> None:
        """Run to the end and commit. The name appears only with the finished image."""
        with self.running() as session:
            layers.finish_build(title, session)
        # Containers inherit an image's labels, and a user's own must never count as lab's.
        config |= {"Entrypoint": [], "Labels": {OWNER: ""}}
        with self.engine.calls() as api:
            api.commit(self.name, *split_tag(image), conf=config)


def frames(socket: Any, tty: bool = False) -> Iterator[tuple[bool, bytes]]:
    """Each piece of output, and whether it is stdout's."""
    pending = bytearray()
    while data := read(socket, _CHUNK):
        if tty:
            yield True, data
            continue
        pending += data
        while len(pending) >= _HEADER.size:
            stream, size = _HEADER.unpack_from(pending)
            if len(pending) < (end := _HEADER.size + size):
                break
            yield stream == STDOUT, bytes(pending[_HEADER.size : end])
            del pending[:end]


def raw(socket: Any) -> Any:
    """The SDK wraps a plain socket in a read-only file, and hands TLS and SSH ones as they are."""
    return getattr(socket, "_sock", None) or socket


def split_tag(image: str) -> tuple[str, str]:
    repository, tag = parse_repository_tag(image)
    if "@" in image:  # name:tag@digest
        repository = parse_repository_tag(repository)[0]
    return repository, tag or "latest"


@contextmanager
def create(
    engine: Engine,
    settings: Settings,
    image: str,
    script: str,
    env: Mapping[str, str],
    user: str = "0:0",
    tty: bool = False,
    mounts: Iterable[Mount] = (),
    **host_config: Any,
) -> Iterator[Container]:
    """A container with no network that will run `script`, and is removed when the block ends."""
    owner.claim(settings.home, uses_engine=True)
    container = Container(engine, f"{settings.image_prefix}-{uuid.uuid4().hex[:12]}")
    labels = {MADE_BY_LAB: settings.image_prefix, OWNER: owner.TOKEN}
    in_memory = EXCHANGE in host_config.get("tmpfs", ())
    exchange = [] if in_memory else [Mount(EXCHANGE, None, labels=labels)]
    try:
        with owner.uninterrupted(), engine.calls() as api:
            api.create_container(
                image,
                name=container.name,
                entrypoint=["/bin/sh", "-c", script],
                environment=dict(env),
                user=user,
                labels=labels,
                platform=PLATFORM,
                stdin_open=True,
                tty=tty,
                # The SDK would copy in the user's proxy addresses, passwords and all.
                use_config_proxy=False,
                host_config=api.create_host_config(
                    network_mode="none",
                    log_config=LogConfig(type="none"),
                    mounts=[*exchange, *mounts],
                    **host_config,
                ),
            )
        yield container
    finally:
        try:
            with owner.uninterrupted():
                remove(engine, container.name)
        except MachineError:
            owner.note_leftovers(settings.home)


def remove(engine: Engine, name: str) -> None:
    with engine.calls() as api, suppress(docker.errors.NotFound):
        # A commit or another removal that is under way makes the engine answer "conflict".
        for _ in range(120):
            try:
                api.remove_container(name, v=True, force=True)
                return
            except docker.errors.APIError as error:
                if error.status_code != 409:
                    raise
                time.sleep(0.25)


def remove_owned_by(engine: Engine, token: str) -> None:
    with engine.calls() as api:
        found = api.containers(all=True, quiet=True, filters={"label": f"{OWNER}={token}"})
    for container in found:
        remove(engine, container["Id"])
