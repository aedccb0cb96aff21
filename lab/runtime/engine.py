"""Connect to the Docker or Podman engine, and turn its errors into lab's errors."""

import json
import os
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any

import docker
import docker.errors
import requests
import urllib3
from docker.utils import version_lt

from lab.errors import FREE_SPACE, EngineError, MachineError, is_disk_full, root_cause

PLATFORM = "linux/amd64"
MADE_BY_LAB = "org.tvm-lab.prefix"
OWNER = "org.tvm-lab.owner"

# Committing a layer of several gigabytes is one request that sends nothing until it finishes.
_REQUEST_TIMEOUT = 3600
_CONNECT_TIMEOUT = 10
# The newest API version that lab supports. Later versions drop fields that lab reads.
_NEWEST_API = "1.52"
_CLIENT_ERRORS = (
    docker.errors.DockerException,
    requests.RequestException,
    urllib3.exceptions.HTTPError,
    ConnectionError,
)


class Engine:
    """A connection to the Docker or Podman engine.

    The constructor connects immediately, so that an unreachable engine is reported before any work.
    """

    def __init__(self) -> None:
        self._threads = threading.local()
        try:
            # Giving an API version stops the SDK from making a request of its own to find one.
            probe = _client(_CONNECT_TIMEOUT, "1.41")
            self.version: dict[str, Any] = probe.version(api_version=False)
        except (*_CLIENT_ERRORS, OSError, ImportError, ValueError) as error:
            raise _unreachable_error(error) from None
        self._api_version = self.version["ApiVersion"]
        if version_lt(_NEWEST_API, self._api_version):
            oldest = self.version.get("MinAPIVersion", _NEWEST_API)
            self._api_version = oldest if version_lt(_NEWEST_API, oldest) else _NEWEST_API
        parts = self.version.get("Components") or []
        self.is_podman = any(part["Name"] == "Podman Engine" for part in parts)

    @property
    def is_on_this_host(self) -> bool:
        return bool(self.info["Name"] == socket.gethostname())

    @property
    def api(self) -> Any:
        """The Docker SDK's low-level client for this thread, since threads cannot share one."""
        if not hasattr(self._threads, "api"):
            self._threads.api = _client(_REQUEST_TIMEOUT, self._api_version)
        return self._threads.api

    @contextmanager
    def calls(self) -> Iterator[Any]:
        """Yield the API client, and turn the SDK's errors in the block into lab's MachineErrors."""
        try:
            yield self.api
        except docker.errors.APIError as error:
            raise_if_disk_full(error.explanation)
            raise EngineError(
                f"Docker refused: {error.explanation}", "Run it again, or try `lab doctor`."
            ) from None
        except _CLIENT_ERRORS as error:
            raise _unreachable_error(error) from None

    def image(self, name: str) -> dict[str, Any] | None:
        """Return the `docker inspect` data of an image, or None if the engine does not have it."""
        with self.calls() as api:
            try:
                return dict(api.inspect_image(name))
            except docker.errors.NotFound:
                return None

    def has_amd64(self, image: dict[str, Any], otherwise: bool) -> bool:
        """Return whether the engine has the linux/amd64 version of `image`.

        The containerd image store keeps several platforms under one ID and reports only the host's.
        Return `otherwise` if the engine's API is too old to be asked about another platform.
        """
        if image["Architecture"] == "amd64":
            return True
        if version_lt(self._api_version, "1.49"):  # The `platform` parameter needs API 1.49.
            return otherwise
        with self.calls() as api:
            platform = json.dumps({"os": "linux", "architecture": "amd64"})
            address = f"{api.base_url}/v{self._api_version}/images/{image['Id']}/json"
            answer = api.get(address, params={"platform": platform}, timeout=api.timeout)
            return bool(answer.ok and answer.json().get("Architecture") == "amd64")

    @cached_property
    def info(self) -> dict[str, Any]:
        with self.calls() as api:
            return dict(api.info())

    def ignored_limits(self) -> list[str]:
        """Return which of the limits on "memory" and "processes" the engine does not enforce.

        An engine without usable cgroups accepts these limits but ignores them.
        """
        kinds = {"MemoryLimit": "memory", "PidsLimit": "processes"}
        driver = self.info.get("CgroupDriver")
        # Rootless Podman claims both limits whatever its cgroups are.
        rootless = "name=rootless" in (self.info.get("SecurityOptions") or [])
        delegated = (driver, self.info.get("CgroupVersion")) == ("systemd", "2")
        no_cgroups = driver == "none" or (rootless and not delegated)
        return [kind for key, kind in kinds.items() if no_cgroups or not self.info.get(key, True)]


def _client(timeout: int, version: str) -> Any:
    api: Any = docker.from_env(timeout=timeout, version=version).api
    # Pass the engine's CA with each request, since REQUESTS_CA_BUNDLE overrides the session's CA.
    api.request = partial(api.request, verify=api.verify)
    return api


def failure_in(event: dict[str, Any]) -> str | None:
    """Return the error message in an event of a pull or load stream, or None if it has none.

    The event's `error` key is the deprecated place for the message.
    """
    message: str | None = (event.get("errorDetail") or {}).get("message") or event.get("error")
    return message or None


def _unreachable_error(error: BaseException) -> EngineError:
    error = root_cause(error)
    host = os.environ.get("DOCKER_HOST")
    if isinstance(error, PermissionError):
        fix = "Join the docker group (sudo usermod -aG docker $USER) and log in again"
    elif isinstance(error, ImportError):
        fix = "An ssh:// engine needs: pip install 'docker[ssh]'"
    elif host:
        fix = "Start the engine there (sudo systemctl start docker) or correct DOCKER_HOST"
    elif sys.platform == "linux":
        fix = "Start it: sudo systemctl start docker"
    else:
        fix = "Start Docker Desktop"
    return EngineError(
        f"The Docker engine{f' at {host}' if host else ''} is out of reach: {error}",
        f"{fix}. Or do without it: --runtime local.",
    )


def raise_if_disk_full(refusal: object) -> None:
    """Raise MachineError if the engine's error message `refusal` reports a full disk."""
    if is_disk_full(refusal):
        raise MachineError(
            f"Docker's disk is full: {refusal}", f"{FREE_SPACE}, and run again."
        ) from None
