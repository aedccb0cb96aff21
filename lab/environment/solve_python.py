"""Resolve Python requirements to exact wheels as of a date. No package's code runs on the host."""

import datetime
import subprocess
import sys
import tomllib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import uv
from packaging import tags
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import Version

from lab import state
from lab.case.lock import Artifact, LockRequest
from lab.errors import ConflictError, NetworkError
from lab.net.index import WheelFile, wheels_of
from lab.net.sources import sources
from lab.runtime import owner
from lab.runtime.bases import GLIBC
from lab.settings import Settings
from lab.text import last_lines, redact

_UV_OLDEST = Version("3.6")
_END_OF_DAY = "T23:59:59Z"
# Only the uv variables that configure access to an index are passed on, so that no other setting
# can change a lock.
_UV_KEPT = ("UV_HTTP_", "UV_INSECURE_HOST", "UV_KEYRING", "UV_INDEX_", "UV_CONCURRENT")


def solve_python(
    settings: Settings,
    request: LockRequest,
    package_dates: Mapping[str, datetime.date],
    provided: set[str],
) -> tuple[Artifact, ...]:
    """Resolve the request's packages with uv, and return one wheel for each package needed.

    `package_dates` overrides the request's cutoff date for single packages. The packages in
    `provided` come from elsewhere, such as conda-forge, and are left out.
    """
    if not request.packages:
        return ()
    settings.require_online(f"has not resolved {', '.join(request.packages)}")
    options = [f"--python-version={max(Version(request.python), _UV_OLDEST)}"]
    options += [f"--exclude-newer={request.date}{_END_OF_DAY}"]
    options += [
        f"--exclude-newer-package={x}={day}{_END_OF_DAY}" for x, day in package_dates.items()
    ]
    lock = tomllib.loads(_compile(settings, request, provided, options))
    return tuple(_artifact(settings, x, request.python) for x in lock.get("packages", []))


def _compile(
    settings: Settings, request: LockRequest, provided: set[str], options: list[str]
) -> str:
    """Run `uv pip compile`, and return the text of the pylock.toml that it writes."""
    found = sources()
    env = {
        name: value
        for name, value in found.environment().items()
        if not name.startswith("UV_") or (name.startswith(_UV_KEPT) and name != "UV_INDEX_URL")
    }
    # Index URLs may contain passwords, and any user of the machine can read a command line, so they
    # are passed in environment variables.
    env["UV_DEFAULT_INDEX"] = found.index
    if found.extra_indexes:
        env["UV_INDEX"] = " ".join(found.extra_indexes)
    if found.find_links:
        env["UV_FIND_LINKS"] = ",".join(found.find_links)
    with owner.scratch(settings.home) as folder:
        (folder / "provided.txt").write_text("\n".join(provided))
        (folder / "ceilings.txt").write_text("\n".join(request.ceilings))
        command = [uv.find_uv_bin(), "pip", "compile", "-", "--format=pylock.toml", "--no-config"]
        command += ["--only-binary=:all:", "--excludes=provided.txt", "--system-certs", "--quiet"]
        command += [f"--python-platform=x86_64-manylinux_{GLIBC[0]}_{GLIBC[1]}", "--color=never"]
        command += [f"--python={sys.executable}", "--no-python-downloads"]
        command += ["--constraints=ceilings.txt", "--output-file=pylock.toml"]
        command += [f"--cache-dir={settings.home / 'index/uv'}", *options]
        solver = subprocess.run(
            command,
            input="\n".join(request.packages),
            cwd=folder,
            env=env,
            capture_output=True,
            text=True,
        )
        if solver.returncode == 0:
            return (folder / "pylock.toml").read_text()
    stderr_text = redact(solver.stderr)
    if "No solution found" in stderr_text and "could not be queried" not in stderr_text:
        cause = " ".join(stderr_text.partition("dependencies")[2].split()).removeprefix("cause: ")
        raise ConflictError(
            f"These pins cannot be met together: {cause[:1500]}",
            "Change or remove one of them. If the index gives no upload dates, use one that does.",
        )
    raise NetworkError(
        f"Could not resolve {', '.join(request.packages)}:\n{last_lines(stderr_text, 6)}",
        "Check the network, and the index, proxy and CA settings that `lab doctor` shows.",
    )


def _artifact(settings: Settings, package: Mapping[str, Any], python: str) -> Artifact:
    """Return the best wheel for this Python from one package's entry in uv's pylock.toml."""
    name, version = package["name"], package["version"]
    candidates = []
    for wheel in package.get("wheels", []):
        place = wheel.get("path") or unquote(urlsplit(wheel["url"]).path)
        if sha256 := wheel.get("hashes", {}).get("sha256") or _local_hash(place):
            filename, size = place.rpartition("/")[2], wheel.get("size", 0)
            candidates.append(
                Artifact(name=name, version=version, filename=filename, sha256=sha256, size=size)
            )
    if Version(python) < _UV_OLDEST:
        # uv cannot resolve for this Python and used a later one. Take the newest version that
        # supports this Python and is no newer than uv's choice.
        files = [
            f for f in compatible_wheels(settings, name, python) if f.version <= Version(version)
        ]
        candidates = [
            Artifact(name=name, version=str(f.version), filename=f.filename, sha256=f.sha256)
            for f in files
            if f.version == files[-1].version and f.sha256
        ]
    ranked = [(rank, c) for c in candidates if (rank := _rank(c.filename, python)) is not None]
    if not ranked:
        raise ConflictError(
            f"The index has no wheel of {name} {version} with a hash for Python {python}.",
            f'Pin another version, or take it from conda-forge: conda = ["{name}"] under [pins].',
        )
    return min(ranked, key=lambda pair: pair[0])[1]


def _local_hash(place: str) -> str | None:
    return state.file_sha256(Path(place)) if Path(place).is_file() else None


def compatible_wheels(settings: Settings, name: str, python: str) -> list[WheelFile]:
    """Return the package's wheels that this Python version can install, oldest version first."""
    patched = python if python.count(".") > 1 else f"{python}.99"
    files = [
        file
        for file in wheels_of(settings, name)
        if _rank(file.filename, python) is not None and file.requires_python.contains(patched)
    ]
    return sorted(files, key=lambda file: file.version)


def _rank(filename: str, python: str) -> int | None:
    """Rank how well a wheel's tags suit this Python, best lowest. None means incompatible."""
    try:
        offered = parse_wheel_filename(filename)[3]
    except InvalidWheelFilename:
        return None
    ranks = _tag_ranks(Version(python).release[:2])
    return min((ranks[tag] for tag in offered if tag in ranks), default=None)


@cache
def _tag_ranks(python: tuple[int, ...]) -> dict[tags.Tag, int]:
    short = "cp" + "".join(map(str, python))
    glibcs = [f"_2_{minor}" for minor in range(GLIBC[1], 4, -1)]
    platforms = [f"manylinux{name}_x86_64" for name in (*glibcs, "2014", "2010", "1")]
    abi = short + ("m" if python < (3, 8) else "")
    ordered = [
        *tags.cpython_tags(python, [abi], platforms),
        *tags.compatible_tags(python, short, platforms),
    ]
    return {tag: rank for rank, tag in reversed(list(enumerate(ordered)))}
