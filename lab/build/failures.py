"""Find in a failed build's log what was at fault, and the line that explains why. No I/O."""

import re

from lab.errors import Unbuildable
from lab.text import strip_escapes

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
# Patterns for the cause of a failure, the most informative first. Each matches from the start of a
# line.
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
    """TVM's source does not compile. A TVM that compiles but fails to import is not this error."""

    error = ""  # the first error in the log, with no explanation added


def ran_out_of_memory(log: str) -> bool:
    return _OUT_OF_MEMORY.search(log) is not None


def machine_fault(log: str) -> str | None:
    """Return the text in the log that shows a fault of the machine, or None if there is none."""
    found = _BROKEN_MACHINE.search(log)
    return found[0] if found else None


def first_error(log: str) -> str:
    """Return the first error of the log's last build, with paths relative to TVM's repository."""
    attempt = strip_escapes(log).rpartition("lab: tree is ")[2]
    found = next(filter(None, (re.search(cause, attempt, re.M) for cause in _CAUSES)), None)
    line = found[0] if found else attempt.strip().rpartition("\n")[2]
    line = re.sub(r"\S*/work/tvm/|(?<!\S)(\.\./)+|^lab: error: ", "", line)
    return " ".join(line.split())[:500]
