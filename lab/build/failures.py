"""Reading a failed build's log: whose fault it was, and the line that says why. Pure."""

import re

from lab.errors import Unbuildable
from lab.text import plain

_OUT_OF_MEMORY = re.compile(
    r"Killed signal terminated program|internal compiler error: Killed|terminated with signal 9"
    r"|virtual memory exhausted|cc1(plus)?: out of memory|: memory exhausted"
    r"|Cannot allocate memory|was killed by signal 9"
)
_BROKEN_MACHINE = re.compile(
    r"Input/output error|Read-only file system|Too many open files"
    r"|Resource temporarily unavailable|Terminated signal terminated program"
    r"|interrupted by user"
)
# The most telling kind of line first. Each starts where its first line does.
_CAUSES = (
    r"^CMake Error.*(\n  .+){0,3}",
    r"^\S+:\d+(:\d+)?: (fatal |internal compiler )?error\b.*",
    r"^\S+\.(pyx|pxi|pxd):\d+:\d+: .*",
    r"^.*(undefined reference to|multiple definition of|cannot find -l).*",
    r"^\w*Error: .*",
    r"^.*\berror\b:.*",
    r"^FAILED: .*",
)


class BuildFailed(Unbuildable):
    """The tree does not build, as opposed to a TVM that builds and does not import."""

    error = ""  # the first one, bare


def ran_out_of_memory(log: str) -> bool:
    return _OUT_OF_MEMORY.search(log) is not None


def machine_fault(log: str) -> str | None:
    found = _BROKEN_MACHINE.search(log)
    return found[0] if found else None


def first_error(log: str) -> str:
    """The first error of the last attempt, with paths as they are in TVM's repository."""
    attempt = plain(log).rpartition("lab: tree is ")[2]
    found = next(filter(None, (re.search(cause, attempt, re.M) for cause in _CAUSES)), None)
    line = found[0] if found else attempt.strip().rpartition("\n")[2]
    line = re.sub(r"\S*/work/tvm/|(?<!\S)(\.\./)+|^lab: error: ", "", line)
    return " ".join(line.split())[:500]
