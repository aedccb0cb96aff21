"""List TVM's release wheels and their upload dates."""

import datetime
import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from packaging.version import Version

from lab import state
from lab.errors import InputError, did_you_mean
from lab.project.refs import parse_ref
from lab.settings import Settings
from lab.text import is_hash

PROJECT = "apache-tvm"
FFI = "apache-tvm-ffi"
_LEAST_PYTHON = ">=3.10"


@dataclass(frozen=True, order=True)
class Wheel:
    """A TVM release that has a wheel on PyPI."""

    version: Version
    uploaded: datetime.date
    requires_python: str = _LEAST_PYTHON

    @property
    def is_final(self) -> bool:
        return not (self.version.is_prerelease or self.version.is_postrelease)


@cache
def wheel_table() -> dict[str, Any]:
    return tomllib.loads((Path(__file__).with_name("wheels.toml")).read_text())


def known_wheels(settings: Settings) -> list[Wheel]:
    """Return the TVM wheels that lab knows of, oldest first, without querying the index."""
    wheels = {name: Wheel(Version(name), day) for name, day in wheel_table()["uploaded"].items()}
    stored = state.read_json(settings.home / "releases.json") or {}
    # PyPI once had wheels of 0.9.0 to 0.11.1, and a mirror may still have them. Lab builds those
    # releases from their tags, so that a result does not depend on the mirror.
    oldest = min(wheels.values()).version
    for name, (day, python) in stored.get("wheels", {}).items():
        if Version(name) >= oldest:
            wheels[name] = Wheel(Version(name), datetime.date.fromisoformat(day), python)
    return sorted(wheels.values())


def all_wheels(settings: Settings) -> list[Wheel]:
    """Return every wheel on the index, oldest first. Offline, return the wheels already known."""
    if not settings.offline:
        _refresh(settings)
    return known_wheels(settings)


def latest_wheel(settings: Settings) -> Wheel:
    return [wheel for wheel in all_wheels(settings) if not wheel.version.is_prerelease][-1]


def release_of(commit: str) -> str | None:
    """Return the release whose wheel was built from `commit`, which may be abbreviated, or None."""
    own = wheel_table()["commits"].items()
    return next(
        (name for name, short in own if is_hash(commit) and short.startswith(commit.lower()[:9])),
        None,
    )


def find_wheel(settings: Settings, version: Version) -> Wheel | None:
    """Return the wheel of `version`, or None for a development version or one older than wheels.

    Raise InputError if there is no such release.
    """
    known = known_wheels(settings)
    if version.release < known[0].version.release[:2] or version.is_devrelease:
        return None
    if all(wheel.version != version for wheel in known):
        known = all_wheels(settings)
    for wheel in known:
        if wheel.version == version:
            return wheel
    names = [str(wheel.version) for wheel in known]
    raise InputError(
        f"TVM has no release {version}.",
        f"{did_you_mean(str(version), reversed(names))}The wheels are {', '.join(names)}.",
    )


def wheel_named(settings: Settings, text: str) -> Wheel | None:
    """Return the wheel that the ref `text` names, or None if that TVM must be built from source."""
    if isinstance(ref := parse_ref(text), Version):
        return find_wheel(settings, ref)
    return latest_wheel(settings) if ref == "latest" else None


@cache
def _refresh(settings: Settings) -> None:
    """Save the index's list of TVM wheels in releases.json, at most once per process."""
    from lab.net.index import wheels_of

    today = datetime.datetime.now(datetime.UTC).date()
    days = {wheel.version: wheel.uploaded for wheel in known_wheels(settings)}
    wheels = {
        str(file.version): (
            str(file.uploaded or days.get(file.version, today)),
            str(file.requires_python),
        )
        for file in wheels_of(settings, PROJECT)
        if not file.yanked and not file.version.is_devrelease
    }
    state.write_json(settings.home / "releases.json", {"wheels": wheels})
