"""The files, links and empty folders that a run gets a copy of."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from lab.errors import InputError, did_you_mean
from lab.text import format_size

CASE_FILE = "case.toml"
LOCK_FILE = "lock.json"
MAX_SCRIPT = 4 << 20
MAX_FILES = 10_000


def require_small(name: object, size: int) -> None:
    if size > MAX_SCRIPT:
        raise InputError(
            f"{name} has {format_size(size)}, and the limit for a script is {MAX_SCRIPT >> 20} MB.",
            "Move its data into a file of their own, and give that with --file.",
        )


@dataclass
class Contents:
    files: dict[str, Path | bytes] = field(default_factory=dict)
    links: dict[str, str] = field(default_factory=dict)
    folders: list[str] = field(default_factory=list)

    def add_given(self, path: Path, name: str) -> None:
        """A file or folder that the user named, which may itself be a link to anywhere."""
        if path.is_dir():
            self.add_folder(path.resolve(), "" if name == "." else f"{name}/")
        elif not path.is_file():
            near = did_you_mean(str(path), map(str, path.parent.glob("*")))
            raise InputError(f"--file: there is no file {path}.", f"{near}Check the path.")
        elif not os.access(path, os.R_OK):
            raise InputError(f"--file: {path} cannot be read.", "Check its mode.")
        else:
            self.files[name] = path.resolve()

    def add_folder(self, folder: Path, under: str = "", root: Path | None = None) -> None:
        """All that `folder` holds but hidden files. A link to a file becomes a copy of it."""
        root = root or folder
        entries = [x for x in os.scandir(folder) if x.name[0] != "." and x.name != "__pycache__"]
        if under and not entries:
            self.folders.append(under.rstrip("/"))
        for entry in entries:
            name = under + entry.name
            if entry.is_symlink():
                target = Path(os.path.realpath(entry))
                if not target.is_relative_to(root):
                    raise InputError(
                        f"{entry.path} is a link that leaves the case's folder.",
                        "A run sees only the case: copy the file into it.",
                    )
                if not target.is_file():
                    self.links[name] = os.path.relpath(target, folder)
                    continue
            if entry.is_dir():
                self.add_folder(Path(entry.path), f"{name}/", root)
            elif not entry.is_file():
                raise InputError(f"{entry.path} is a pipe, socket or device.", "Move it away.")
            elif name not in (CASE_FILE, LOCK_FILE):
                self.files[name] = Path(entry.path)
            if len(self.files) > MAX_FILES:
                raise InputError(
                    f"{root} holds more than {MAX_FILES:,} files, which is the limit.",
                    "Leave in it only what the script reads.",
                )
