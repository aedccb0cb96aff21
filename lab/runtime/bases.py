"""The glibc version that a base system needs, and the stored digest of each base image."""

import re
from pathlib import Path

from lab import state

# Locks are resolved for this glibc, whatever machine makes them. TVM's wheels need it too.
GLIBC = (2, 28)


def libc_problem(libc_version: str) -> str | None:
    """Return why lab's packages would not run on a system's libc, or None if they would.

    `libc_version` is text such as "glibc 2.36", as `getconf GNU_LIBC_VERSION` prints it.
    """
    found = re.search(r"glibc (\d+)\.(\d+)", libc_version)
    if found and (int(found[1]), int(found[2])) >= GLIBC:
        return None
    has = found[0] if found else "no glibc"
    return f"It has {has}, and lab's packages need glibc {GLIBC[0]}.{GLIBC[1]}."


def record_path(home: Path, name: str) -> Path:
    """Return the path of the JSON file that stores what lab knows about the base image `name`."""
    return home / "bases" / f"{state.digest(name)}.json"


def recorded_digest(home: Path, name: str) -> str | None:
    """Return `name@digest` for the base image `name`, or None if lab has recorded no digest."""
    pinned = (state.read_json(record_path(home, name)) or {}).get("pinned")
    return f"{name.partition('@')[0]}@{pinned.partition('@')[2]}" if pinned else None
