"""Collects the files, symlinks and empty folders of a case, which are copied into each run."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from lab.errors import InputError, did_you_mean
from lab.text import format_size

CASE_FILE = "case.toml"
LOCK_FILE = "lock.json"
MAX_SCRIPT = 4 << 20
MAX_FILES = 10_000


def check_script_size(name: object, size: int) -> None:
    if size > MAX_SCRIPT:
        raise InputError(
            f"{name} has {format_size(size)}, and the limit for a script is {MAX_SCRIPT >> 20} MB.",
            "Move its data into a separate file, and pass that file with --file.",
        )


@dataclass
class Contents:
    """The files, symlinks and empty folders of a case, by their paths inside the case."""

    files: dict[str, Path | bytes] = field(default_factory=dict)
    links: dict[str, str] = field(default_factory=dict)
    folders: list[str] = field(default_factory=list)

    def add_user_path(self, path: Path, name: str) -> None:
        """Add a file or folder given with `--file`. The path may be a symlink to anywhere."""
        if path.is_dir():
            self.add_folder(path.resolve(), "" if name == "." else f"{name}/")
        elif not path.is_file():
            suggestion = did_you_mean(str(path), map(str, path.parent.glob("*")))
            raise InputError(f"--file: there is no file {path}.", f"{suggestion}Check the path.")
        elif not os.access(path, os.R_OK):
            raise InputError(f"--file: {path} cannot be read.", "Check its permissions.")
        else:
            self.files[name] = path.resolve()

    def add_folder(self, folder: Path, prefix: str = "", root: Path | None = None) -> None:
        """Add everything in `folder` recursively, putting `prefix` before each name.

        Hidden files, `__pycache__` and the case's own `case.toml` and `lock.json` are skipped. A
        symlink to a file becomes a copy of the file. A symlink that points outside `root` is an
        error.
        """
        root = root or folder
        entries = [x for x in os.scandir(folder) if x.name[0] != "." and x.name != "__pycache__"]
        if prefix and not entries:
            self.folders.append(prefix.rstrip("/"))
        for entry in entries:
            name = prefix + entry.name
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
                    f"{root} contains more than {MAX_FILES:,} files, which is the limit.",
                    "Keep only the files that the script reads.",
                )
