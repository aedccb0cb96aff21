"""Reads the names of an ONNX model's external weight files and symbolic dimensions.

The onnx package would load every weight to find them, and it depends on numpy. This module parses
the protobuf directly and skips the weights. The field numbers come from
https://github.com/onnx/onnx/blob/main/onnx/onnx.proto.
"""

import mmap
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from lab.errors import InputError

# For each kind of message, the fields that lead to a tensor's location or a dimension's name.
_FIELDS_TO_FOLLOW = {
    "model": {7: "graph", 25: "function"},
    "graph": {1: "node", 5: "tensor", 11: "input", 15: "sparse"},
    "function": {7: "node"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph", 10: "tensor", 11: "graph", 22: "sparse"},
    "sparse": {1: "tensor", 2: "tensor"},
    "tensor": {13: "entry"},
    "input": {2: "type"},
    "type": {1: "tensor type"},
    "tensor type": {2: "shape"},
    "shape": {1: "dimension"},
    "dimension": {2: "name"},
}
_VARINT, _SIZED, _FIXED_WIDTHS = 0, 2, {1: 8, 5: 4}


@dataclass
class Outline:
    """The names of an ONNX model's external weight files and of its symbolic input dimensions."""

    weight_files: set[str] = field(default_factory=set)
    dimensions: set[str] = field(default_factory=set)


def read_outline(path: Path) -> Outline:
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            if data[:23] == b"version https://git-lfs":
                raise InputError(f"{path} is only a Git LFS pointer.", "Fetch it: git lfs pull")
            return _outline(data)
    except OSError as error:
        raise InputError(
            f"{path}: {error.strerror}.", "Check the path and its permissions."
        ) from None
    except (ValueError, LookupError):
        raise InputError(
            f"{path} is not an ONNX model, or is truncated.", "Export or download it again."
        ) from None


def _outline(data: mmap.mmap) -> Outline:
    outline, pending = Outline(), [("model", 0, len(data))]
    while pending:
        kind, start, end = pending.pop()
        if kind == "name":
            outline.dimensions.add(data[start:end].decode())
        elif kind == "entry":
            entry = {number: data[a:b] for number, a, b in _sized_fields(data, start, end)}
            if entry.get(1) == b"location":
                outline.weight_files.add(entry[2].decode())
        else:
            follow = _FIELDS_TO_FOLLOW[kind]
            pending += [
                (follow[n], a, b) for n, a, b in _sized_fields(data, start, end) if n in follow
            ]
    return outline


def _sized_fields(data: mmap.mmap, offset: int, end: int) -> Iterator[tuple[int, int, int]]:
    """Yield the number, start and end of each length-delimited field in a protobuf message."""
    while offset < end:
        tag, offset = _varint(data, offset)
        if tag & 7 not in (_VARINT, _SIZED):
            offset += _FIXED_WIDTHS[tag & 7]
            continue
        value, offset = _varint(data, offset)
        if tag & 7 == _SIZED:
            yield tag >> 3, offset, offset + value
            offset += value
    if offset != end:
        raise ValueError("a field runs past its message")


def _varint(data: mmap.mmap, offset: int) -> tuple[int, int]:
    """Decode the protobuf varint at `offset`, and return its value and the offset after it."""
    value = 0
    for count in range(10):
        byte = data[offset + count]
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, offset + count + 1
    raise ValueError("a number has no end")
