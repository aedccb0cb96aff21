"""What lab needs of a base, and what it remembers of each base image's name."""

import re
from pathlib import Path

from lab import state

# The system that locks are for, whatever machine makes them. TVM's wheels need this glibc too.
GLIBC = (2, 28)


def unfit_libc(said: str) -> str | None:
    """Why packages would not run on a system whose GNU_LIBC_VERSION is `said`."""
    found = re.search(r"glibc (\d+)\.(\d+)", said)
    if found and (int(found[1]), int(found[2])) >= GLIBC:
        return None
    has = found[0] if found else "no glibc"
    return f"It has {has}, and lab's packages need glibc {GLIBC[0]}.{GLIBC[1]}."


def record_of(home: Path, name: str) -> Path:
    return home / "bases" / f"{state.digest(name)}.json"


def recorded_digest(home: Path, name: str) -> str | None:
    """`name@digest`, if lab has seen the image that the name stood for."""
    pinned = (state.read_json(record_of(home, name)) or {}).get("pinned")
    return f"{name.partition('@')[0]}@{pinned.partition('@')[2]}" if pinned else None
