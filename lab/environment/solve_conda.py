"""Resolve conda-forge specs to exact packages.

The solver runs in a separate process, because a channel's index takes hundreds of megabytes.
"""

import json
import subprocess
import sys
from collections.abc import Sequence
from typing import Any

from lab import progress
from lab.case.lock import Artifact
from lab.errors import ConflictError, NetworkError
from lab.net.sources import sources
from lab.runtime.bases import GLIBC
from lab.settings import Settings
from lab.text import last_lines, redact

_CONFLICT = 3


def solve_conda(settings: Settings, specs: Sequence[str]) -> tuple[Artifact, ...]:
    """Resolve `specs` on conda-forge, and return the packages in installation order."""
    settings.require_online(f"has not resolved {', '.join(specs)}")
    cache = settings.home / "index/conda"
    arguments = {"channel": sources().channel, "specs": specs, "cache": cache}
    with progress.step(f"Resolving {', '.join(specs)} on conda-forge"):
        solver = subprocess.run(
            [sys.executable, "-P", "-m", __name__],
            input=json.dumps(arguments, default=str),
            env=sources().environment(),
            capture_output=True,
            text=True,
        )
    if solver.returncode == _CONFLICT:
        raise ConflictError(
            f"conda-forge cannot meet these pins together:\n{solver.stdout.strip()[:1500]}",
            "Change or remove one of them.",
        )
    if solver.returncode:
        raise NetworkError(
            redact(f"Could not read {sources().channel}: {last_lines(solver.stderr, 1)}"),
            "Check the network, and the channel, proxy and CA settings that `lab doctor` shows.",
        )
    return tuple(Artifact(**record) for record in json.loads(solver.stdout))


def _solve(channel: str, specs: list[str], cache: Any) -> tuple[int, str]:
    """Run rattler's solver. Return 0 and the packages as JSON, or `_CONFLICT` and the error."""
    import asyncio

    import rattler
    from rattler.exceptions import InvalidMatchSpecError, SolverError
    from rattler.networking import RetryMiddleware

    system = {"__glibc": ".".join(map(str, GLIBC)), "__linux": "4.18", "__unix": "0"}
    virtual = [
        rattler.GenericVirtualPackage(
            rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
        )
        for name, version in system.items()
    ]
    # A solve may send a request for each package name, and by default rattler retries none.
    gateway = rattler.Gateway(cache_dir=cache, client=rattler.Client([RetryMiddleware()]))
    try:
        records = asyncio.run(
            rattler.solve(
                [channel], specs, gateway, ["linux-64", "noarch"], virtual_packages=virtual
            )
        )
    except (InvalidMatchSpecError, SolverError) as error:
        return _CONFLICT, str(error)
    files = {record.name.normalized: record.file_name for record in records}
    ordered = rattler.PackageRecord.sort_topologically(list(records))
    return 0, json.dumps(
        [
            {
                "name": record.name.normalized,
                "version": str(record.version),
                "filename": files[record.name.normalized],
                "sha256": (record.sha256 or b"").hex(),
                "size": record.size or 0,
                "subdir": str(record.subdir),
            }
            for record in ordered
        ]
    )


if __name__ == "__main__":
    import os

    code, answer = _solve(**json.load(sys.stdin))
    print(answer, flush=True)
    os._exit(code)  # rattler's threads can crash the interpreter during a normal exit.
