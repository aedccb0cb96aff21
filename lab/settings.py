"""Settings, from flags, then `LAB_*` variables, then the config file."""

import os
import re
import tomllib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack

import platformdirs

from lab.errors import InputError, NetworkError, did_you_mean
from lab.text import decode, parse_size

RuntimeName = Literal["docker", "local"]


@dataclass(frozen=True)
class Settings:
    """How lab works on this machine. `load_settings` makes one. See docs/settings.md."""

    home: Path
    runtime: RuntimeName | None = None  # None: Docker, with the fallback for bundled cases
    repo: str | None = None  # None: upstream
    offline: bool = False
    jobs: int = 1
    scheduler: str | None = None
    cache: str | None = None  # the shared build cache: a folder or an fsspec URL
    cases: tuple[Path, ...] = ()  # folders of cases that can be named, besides the bundled ones
    base: str = "debian:12-slim"
    debian_mirror: str = "https://deb.debian.org/debian"
    image_prefix: str = "tvm-lab"
    gpus: str | None = None
    timeout: float | None = None
    memory: int | None = None
    cache_budget: int = 50 << 30
    debian_keyring: Path | None = None  # None: Debian's own key

    def require_online(self, lack: str) -> None:
        if self.offline:
            raise NetworkError(f"Lab is offline and {lack}.", "Run it once without --offline.")


class SettingFlags(TypedDict, total=False):
    """What `load_settings` takes. A size may be given as in "4G", or in bytes."""

    home: str | Path | None
    runtime: RuntimeName | None
    repo: str | Path | None
    offline: bool | None
    jobs: int | None
    scheduler: str | None
    cache: str | Path | None
    cases: str | Path | Sequence[str | Path] | None
    base: str | None
    debian_mirror: str | None
    debian_keyring: str | Path | None
    image_prefix: str | None
    gpus: str | Sequence[int | str] | None
    timeout: float | str | None
    memory: int | str | None
    cache_budget: int | str | None


def _boolean(text: str) -> bool:
    return _one_of("1", "true", "yes", "0", "false", "no")(text.lower()) in ("1", "true", "yes")


def _one_of(*choices: str) -> Callable[[str], str]:
    return _matching("|".join(choices), f"one of {', '.join(choices)}")


def _matching(pattern: str, wanted: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"{text!r} is not {wanted}")
        return text

    return parse


def _seconds(text: str) -> float:
    return float(_matching(r"(?=.*[1-9])\d+(\.\d+)?", "a number of seconds above 0")(text))


def parse_memory(text: str) -> int:
    size = parse_size(text)
    if size < 32 << 20:
        raise ValueError(f"{text!r} is too little to start Python; give a unit, as in 4G")
    return size


def _path(text: str) -> Path:
    return Path(text).expanduser().absolute()


_PARSERS: dict[str, Callable[[str], Any]] = {
    "home": _path,
    "runtime": _one_of("docker", "local"),
    "repo": str,
    "offline": _boolean,
    "jobs": lambda text: int(_matching(r"[1-9]\d*", "a whole number above 0")(text)),
    "scheduler": str,
    "cache": str,
    "cases": lambda text: tuple(_path(part) for part in text.split("\0") if part),
    "base": _matching(r"[a-zA-Z0-9][\w./:@-]*", "an image name such as debian:12-slim"),
    "debian_mirror": _matching(r"https?://\S+", "an http or https address"),
    "debian_keyring": _path,
    "image_prefix": _matching(r"[a-z0-9]+([._-][a-z0-9]+)*", "a lower-case name"),
    "gpus": _matching(r"all|[\w-]+(,[\w-]+)*", "`all`, or indexes or UUIDs such as 0,1"),
    "timeout": _seconds,
    "memory": parse_memory,
    "cache_budget": parse_size,
}


def config_path() -> Path:
    named = os.environ.get("LAB_CONFIG")
    return Path(named) if named else platformdirs.user_config_path("tvm-lab") / "config.toml"


def load_settings(**flags: Unpack[SettingFlags]) -> Settings:
    """Settle every setting. A flag that is None was not given."""
    _refuse_unknown(flags, "load_settings")
    stored = _read_config()
    values: dict[str, Any] = {"home": platformdirs.user_data_path("tvm-lab")}
    for name, parse in _PARSERS.items():
        variable = f"LAB_{name.upper()}"
        sources = (
            (f"--{name.replace('_', '-')}", flags.get(name)),
            (variable, os.environ.get(variable) or None),
            (f"{name} in {config_path()}", stored.get(name)),
        )
        for source, value in sources:
            if value is not None:
                try:
                    values[name] = parse(_as_text(name, value))
                except ValueError as error:
                    raise InputError(f"{source}: {error}.", "Correct it or leave it out.") from None
                break
    return Settings(**values)


def _read_config() -> dict[str, Any]:
    path = config_path()
    try:
        stored = tomllib.loads(decode(path.read_bytes()))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: {error}", "Correct the config file, which is TOML.") from None
    _refuse_unknown(stored, str(path))
    return stored


def _refuse_unknown(names: Iterable[str], source: str) -> None:
    for name in sorted(set(names) - _PARSERS.keys()):
        advice = f"{did_you_mean(name, _PARSERS)}The settings are {', '.join(_PARSERS)}."
        raise InputError(f"{source}: there is no setting {name!r}.", advice)


def _as_text(name: str, value: object) -> str:
    """Return a value as the text that its parser takes. Folders are separated by NUL."""
    if isinstance(value, list | tuple) and name in ("cases", "gpus"):
        return ("\0" if name == "cases" else ",").join(map(str, value))
    if name == "cases" and isinstance(value, str):
        return value.replace(os.pathsep, "\0")
    if not isinstance(value, str | int | float | os.PathLike):
        raise ValueError(f"it takes one value, and not a {type(value).__name__}")
    return str(value)
