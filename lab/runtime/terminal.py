"""Connecting the user's terminal to a container."""

import os
import shutil
import signal
import socket
import sys
import termios
import threading
import tty
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from lab.errors import MachineError
from lab.runtime.container import Container
from lab.runtime.session import frames, raw_socket


def is_interactive() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def connect(container: Container) -> int:
    """Start the container and relay its streams until it ends. Returns its exit code."""
    streams = container.attach_and_start()
    threading.Thread(target=_relay_input, args=(raw_socket(streams),), daemon=True).start()
    with _raw_mode(container):
        for is_stdout, data in frames(streams, tty=is_interactive()):
            out = sys.stdout.buffer if is_stdout else sys.stderr.buffer
            out.write(data)
            out.flush()
    return container.wait().code


def _relay_input(to: Any) -> None:
    with suppress(OSError):
        while data := os.read(sys.stdin.fileno(), 4096):
            to.sendall(data)
        # A TLS socket's own method would also stop decrypting what is still to come.
        (socket.socket if isinstance(to, socket.socket) else type(to)).shutdown(to, socket.SHUT_WR)


@contextmanager
def _raw_mode(container: Container) -> Iterator[None]:
    if not is_interactive():
        yield
        return

    def resize(*_: object) -> None:
        columns, lines = shutil.get_terminal_size()
        with suppress(MachineError), container.engine.calls() as api:
            api.resize(container.name, lines, columns)

    resize()
    signal.signal(signal.SIGWINCH, resize)
    before = termios.tcgetattr(sys.stdin)
    tty.setraw(sys.stdin)
    try:
        yield
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSADRAIN, before)
