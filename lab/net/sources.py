"""Read the user's package indexes, mirrors and proxies from the settings of uv, pip and conda."""

import configparser
import os
import ssl
import sys
import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import platformdirs
import yaml

from lab.errors import InputError
from lab.text import decode

PYPI = "https://pypi.org/simple"
CONDA_FORGE = "https://conda.anaconda.org/conda-forge"


@dataclass(frozen=True)
class Sources:
    """The package indexes, conda channel, CA bundle and proxy that the user has configured.

    The URLs may contain passwords, so they are never written to a container, a lock or a report.
    """

    index: str
    extra_indexes: tuple[str, ...]
    find_links: tuple[str, ...]
    channel: str
    certificates: str | None
    proxy: str | None  # None if the standard environment variables already set a proxy

    def environment(self) -> dict[str, str]:
        """Return the host's environment variables, plus the CA and proxy for uv and rattler."""
        env = dict(os.environ)
        if self.certificates:
            name = "SSL_CERT_DIR" if Path(self.certificates).is_dir() else "SSL_CERT_FILE"
            env[name] = self.certificates
        if self.proxy:
            env["HTTP_PROXY"] = env["HTTPS_PROXY"] = self.proxy
        return env


@cache
def sources() -> Sources:
    env, pip, uv, conda = os.environ, _pip_settings(), _uv_settings(), _conda_settings()
    uv_indexes = [entry for entry in uv.get("index", []) if "url" in entry]
    index = _first(
        env.get("UV_DEFAULT_INDEX"),
        env.get("UV_INDEX_URL"),
        env.get("PIP_INDEX_URL"),
        *(entry["url"] for entry in uv_indexes if entry.get("default")),
        uv.get("index-url"),
        pip.get("index-url"),
    )
    extras = [
        *f"{env.get('UV_INDEX', '')} {env.get('UV_EXTRA_INDEX_URL', '')}".split(),
        *(e["url"] for e in uv_indexes if not e.get("default") and not e.get("explicit")),
        *uv.get("extra-index-url", []),
        *pip.get("extra-index-url", "").split(),
    ]
    links = [
        *env.get("UV_FIND_LINKS", "").split(","),
        *uv.get("find-links", []),
        *pip.get("find-links", "").split(),
    ]
    has_proxy = any(name.lower() in ("https_proxy", "all_proxy") for name in env)
    proxy = _first(pip.get("proxy"), (conda.get("proxy_servers") or {}).get("https"))
    return Sources(
        index=_index_url(index or PYPI),
        extra_indexes=tuple(dict.fromkeys(map(_index_url, extras))),
        # Missing folders are dropped, because pip ignores them but uv would fail.
        find_links=tuple(link for link in links if "://" in link or (link and os.path.isdir(link))),
        channel=_channel(conda).rstrip("/"),
        certificates=_certificates(pip, conda),
        proxy=None if has_proxy else proxy,
    )


def _first(*values: object) -> str | None:
    return next((value for value in values if value and isinstance(value, str)), None)


def _index_url(index: str) -> str:
    """Return an index's URL, without the name if it is given in uv's NAME=URL form."""
    name, _, address = index.partition("=")
    return (address if address and "/" not in name else index).rstrip("/")


def _certificates(pip: dict[str, str], conda: dict[str, Any]) -> str | None:
    verify = _first(os.environ.get("CONDA_SSL_VERIFY"), conda.get("ssl_verify"))
    named = _first(
        *map(os.environ.get, ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")),
        pip.get("cert"),
        verify if verify and "/" in verify else None,
    )
    if named is None:
        return ssl.get_default_verify_paths().cafile
    if not os.path.exists(named := os.path.expanduser(named)):
        raise InputError(
            f"The CA bundle {named} does not exist.",
            "Correct SSL_CERT_FILE, REQUESTS_CA_BUNDLE, pip's `cert` or conda's `ssl_verify`.",
        )
    return named


def _channel(conda: dict[str, Any]) -> str:
    listed = [*os.environ.get("CONDA_CHANNELS", "").split(","), *(conda.get("channels") or [])]
    mirrors = (conda.get("mirrored_channels") or {}).get("conda-forge") or []
    direct = [c for c in listed if "://" in c and c.rstrip("/").endswith("/conda-forge")]
    server = _first(
        os.environ.get("CONDA_CHANNEL_ALIAS"),
        (conda.get("custom_channels") or {}).get("conda-forge"),
        conda.get("channel_alias"),
    )
    channel = _first(*direct, *mirrors, server and f"{server.rstrip('/')}/conda-forge")
    return os.path.expandvars(channel or CONDA_FORGE)


def _pip_settings() -> dict[str, str]:
    named = os.environ.get("PIP_CONFIG_FILE")
    paths = [
        Path("/etc/pip.conf"),
        Path("/etc/xdg/pip/pip.conf"),
        Path.home() / ".pip/pip.conf",
        Path.home() / ".config/pip/pip.conf",
        platformdirs.user_config_path("pip") / "pip.conf",
        Path(sys.prefix, "pip.conf"),
        *([Path(named)] if named else []),
    ]
    parser = configparser.RawConfigParser(strict=False)
    for path in [] if named == os.devnull else paths:
        _parse(path, parser.read_string)
    found = {
        key.replace("_", "-"): value
        for section in ("global", "install")
        if parser.has_section(section)
        for key, value in parser.items(section)
    }
    for name, value in os.environ.items():
        if name.startswith("PIP_"):
            found[name.removeprefix("PIP_").lower().replace("_", "-")] = value
    return found


def _uv_settings() -> dict[str, Any]:
    user = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "uv/uv.toml")
    named = os.environ.get("UV_CONFIG_FILE")
    found: dict[str, Any] = {}
    for path in [Path(named)] if named else [Path("/etc/uv/uv.toml"), user]:
        settings = _parse(path, tomllib.loads)
        found |= settings | settings.get("pip", {})
    return found


def _conda_settings() -> dict[str, Any]:
    home = Path.home()
    paths = ["/etc/conda/.condarc", home / ".config/conda/.condarc", home / ".condarc"]
    paths += [home / ".mambarc", *filter(None, map(os.environ.get, ("CONDARC", "MAMBARC")))]
    found: dict[str, Any] = {}
    for path in paths:
        found |= _parse(Path(str(path)), yaml.safe_load)
    return found


def _parse(path: Path, parser: Any) -> dict[str, Any]:
    """Parse a configuration file with `parser`. A file that cannot be read counts as empty."""
    try:
        parsed = parser(decode(path.read_bytes()))
    except OSError:
        return {}
    except (ValueError, configparser.Error, yaml.YAMLError) as error:
        # The parser's message is left out, since it quotes a line that may contain a token.
        raise InputError(
            f"{path} does not parse ({type(error).__name__}).",
            "Lab reads mirrors and proxies from it. Correct it or move it away.",
        ) from None
    return parsed if isinstance(parsed, dict) else {}
