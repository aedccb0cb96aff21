"""Starting a container, and talking to it over its standard streams."""

import struct
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from typing import Any

from docker.utils.socket import STDOUT, read

from lab.runtime import layers, owner
from lab.runtime.container import Container
from lab.runtime.protocol import Exit, Sink
from lab.text import decode_output

_HEADER = struct.Struct(">BxxxL")
# More than a TLS record holds. The SDK's own reader takes less, and then waits on the descriptor
# for bytes that TLS has already decrypted.
_CHUNK = 1 << 16


class ContainerSession:
    """The `Session` of a container that has started."""

    def __init__(self, container: Container, streams: Any) -> None:
        self._container, self._expired = container, threading.Event()
        self._socket, self._frames = raw_socket(streams), frames(streams)

    def time_limit(self, seconds: float | None) -> AbstractContextManager[None]:
        return owner.deadline(seconds, self._container.kill, self._expired)

    def send(self, data: bytes) -> None:
        # If the container has ended, `receive` and `wait` report why.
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
        ended = self._container.wait()
        return Exit(ended.code, timed_out, ended.oom)


@contextmanager
def running(container: Container, seconds: float | None = None) -> Iterator[ContainerSession]:
    """Start the container. It is killed after `seconds`, or when lab is asked to stop."""
    with closing(container.attach_and_start()) as streams, closing(raw_socket(streams)):
        session = ContainerSession(container, streams)
        with owner.stoppable(container.kill), session.time_limit(seconds):
            yield session


def run_for_output(container: Container) -> tuple[int, str]:
    """Run a short command to its end, and return its exit code and all that it printed."""
    output = bytearray()
    with running(container, 60) as session:
        while session.receive(output.extend, output.extend):
            pass
        return session.wait().code, decode_output(output).strip()


def run_installer(container: Container, title: str) -> None:
    """Run the script that installs a layer, and raise an error that explains any failure."""
    with running(container) as session:
        layers.finish_build(title, session)


def frames(streams: Any, tty: bool = False) -> Iterator[tuple[bool, bytes]]:
    """Yield each piece of a container's output, after a flag that is true for stdout."""
    pending = bytearray()
    while data := read(streams, _CHUNK):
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


def raw_socket(streams: Any) -> Any:
    """Return the writable socket behind the streams that the Docker SDK gave.

    The SDK wraps a plain socket in a read-only file, and returns TLS and SSH sockets as they are.
    """
    return getattr(streams, "_sock", None) or streams
