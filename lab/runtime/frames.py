"""The engine's stream of a container's output."""

import struct
from collections.abc import Iterator
from typing import Any

from docker.utils.socket import STDOUT, read

_HEADER = struct.Struct(">BxxxL")
# More than a TLS record holds. The SDK's own reader takes less, and then waits on the descriptor
# for bytes that TLS has already decrypted.
_CHUNK = 1 << 16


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
