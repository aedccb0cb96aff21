"""A user's patch against TVM's source."""

import hashlib
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

from lab.errors import InputError
from lab.history.patches import DiffFile
from lab.project.layout import Role, role
from lab.text import decode, format_size

MAX_BYTES = 20 << 20
# The top folders of TVM's repository, by which a diff's file names are placed in it.
_IN_TREE = re.compile(r"(python|src|include|tests|docs|cmake|3rdparty|ffi|topi|nnvm|vta|apps)/")
# A file of the package `tvm`, with no `python` folder above it. A clone is often called tvm too.
_IN_PACKAGE = re.compile(
    r"(.*-packages/|(?:[^/]+/)??)(?<!python/)tvm/(?!python/|src/|include/|tests/).*\.py$"
)


@dataclass(frozen=True)
class Patch:
    """A diff against TVM's repository, and the paths there that it changes."""

    diff: DiffFile
    paths: tuple[str, ...]

    @classmethod
    def from_file(cls, path: str | Path) -> "Patch":
        """Read a patch as git or `diff -u` writes it, against a clone or an installed TVM."""
        path = Path(path).expanduser()
        try:
            with path.open("rb") as file:
                content = file.read(MAX_BYTES + 1)
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}.", "Give a patch file.") from None
        if len(content) > MAX_BYTES:
            raise InputError(
                f"{path} is larger than the {format_size(MAX_BYTES)} that a patch may have.",
                "Commit the change, and give the checkout as --tvm.",
            )
        return cls.from_text(decode(content), path.name)

    @classmethod
    def from_text(cls, text: str, name: str) -> "Patch":
        diff = DiffFile(name, text if text.endswith("\n") else f"{text}\n", strip=0)
        diff = _placed_in_tree(diff)
        paths = diff.paths()
        for path in paths:
            if path.startswith("/") or {"..", ".git"} & set(path.split("/")):
                raise InputError(
                    f"{name} changes {path}, which is not in TVM's tree.",
                    "Make the patch in the top folder of a clone of TVM.",
                )
        return cls(diff, tuple(paths))

    @property
    def hash(self) -> str:
        """Return the SHA-256 of the patch's text."""
        return hashlib.sha256(os.fsencode(self.diff.text)).hexdigest()

    @property
    def needs_compile(self) -> bool:
        return any(role(path) is Role.NATIVE for path in self.paths)


def _placed_in_tree(diff: DiffFile) -> DiffFile:
    """Return the diff with the options that turn its file names into paths in TVM's repository."""
    if re.search(r"^diff --git \"?\w/", diff.text, re.MULTILINE):
        diff = replace(diff, strip=1)
    names = diff.paths()
    if diff.strip and any(map(_IN_TREE.match, names)):
        return diff
    for name in names:
        if installed := _IN_PACKAGE.match(name):
            return replace(diff, strip=diff.strip + installed[1].count("/"), folder="python")
    for name in names:
        if found := re.match(rf"(.*?/)??{_IN_TREE.pattern}", name):
            return replace(diff, strip=diff.strip + (found[1] or "").count("/"))
    return replace(diff, strip=1)
