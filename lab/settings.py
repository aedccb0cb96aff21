"""Load lab's settings from flags, `LAB_*` variables and the config file, in that priority."""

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
    """Lab's configuration on this machine, as `load_settings` returns it. See docs/settings.md."""

    home: Path
    runtime: RuntimeName | None = None  # None: Docker, but bundled cases may fall back to local
    repo: str | None = None  # None: the upstream apache/tvm repository
    offline: bool = False
    jobs: int = 1
    scheduler: str | None = None
    cache: str | None = None  # the shared build cache: a folder or an fsspec URL
    cases: tuple[Path, ...] = ()  # folders searched for a case's name, besides the bundled cases
    base: str = "debian:12-slim"
    debian_mirror: str = "https://deb.debian.org/debian"
    image_prefix: str = "tvm-lab"
    gpus: str | None = None
    timeout: float | None = None
    memory: int | None = None
    cache_budget: int = 50 << 30
    debian_keyring: Path | None = None  # None: Debian's own key

    def require_online(self, lack: str) -> None:
        """Raise NetworkError if offline. `lack` completes the message "Lab is offline and ..."."""
        if self.offline:
            raise NetworkError(f"Lab is offline and {lack}.", "Run it once without --offline.")


class SettingFlags(TypedDict, total=False):
    """The keyword arguments of `load_settings`. A size is a number of bytes or text like "4G"."""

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
    """Return a parser that accepts only text that matches `pattern`.

    `wanted` describes the accepted text in the error message.
    """

    def parse(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"{text!r} is not {wanted}")
        return text

    return parse


def _seconds(text: str) -> float:
    return float(_matching(r"(?=.*[1-9])\d+(\.\d+)?", "a number of seconds above 0")(text))


def parse_memory(text: str) -> int:
    """Parse a memory limit such as "4G" into bytes. Raise ValueError if it is below 32 MiB."""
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
    """Return the settings, taking each from a flag, a `LAB_*` variable or the config file.

    The first of these sources that has a value wins. A flag that is None counts as not given.
    """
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
    """Convert a setting's value to the text that its parser takes. NUL separates folders."""
    if isinstance(value, list | tuple) and name in ("cases", "gpus"):
        return ("\0" if name == "cases" else ",").join(map(str, value))
    if name == "cases" and isinstance(value, str):
        return value.replace(os.pathsep, "\0")
    if not isinstance(value, str | int | float | os.PathLike):
        raise ValueError(f"it takes one value, and not a {type(value).__name__}")
    return str(value)
