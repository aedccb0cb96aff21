"""Creating a container in the engine, and making sure that it is removed."""

import re
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import docker.errors
from docker.types import LogConfig, Mount
from docker.utils import parse_repository_tag

from lab.errors import MachineError, Skipped
from lab.runtime import owner
from lab.runtime.engine import MADE_BY_LAB, OWNER, PLATFORM, Engine
from lab.runtime.protocol import Exit, Files
from lab.runtime.tar import stream_tar, unpack_tar
from lab.settings import Settings

# Where files go in and out. It is a volume, so it is writable although the root is read-only, and
# a commit leaves it out.
EXCHANGE = "/lab"


class Container:
    """A container that exists in the engine, and the requests that lab makes about it."""

    def __init__(self, engine: Engine, name: str) -> None:
        self.engine, self.name = engine, name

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
        """Start the container and return its streams, attached first so no output is missed."""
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

    def wait(self) -> Exit:
        with self.engine.calls() as api:
            code = api.wait(self.name)["StatusCode"]
            oom = code != 0 and api.inspect_container(self.name)["State"]["OOMKilled"]
        return Exit(code, oom=oom)

    def commit(self, image: str, **config: Any) -> None:
        """Save the container's files as an image, which has no name until it is complete."""
        # Containers inherit an image's labels, and a user's own must never count as lab's.
        config |= {"Entrypoint": [], "Labels": {OWNER: ""}}
        with self.engine.calls() as api:
            api.commit(self.name, *split_tag(image), conf=config)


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
    """Create a container with no network that will run `script`. It is removed after the block."""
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
