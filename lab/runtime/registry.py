"""Pull and look up images in a registry, through the Docker engine."""

import warnings
from typing import Any

import docker.auth
import docker.errors

from lab import progress
from lab.runtime.container import split_tag
from lab.runtime.engine import PLATFORM, Engine, failure_in, raise_if_disk_full


def pull(engine: Engine, name: str) -> str | None:
    """Pull the image `name`. Return the error message if the pull failed, and None on success."""
    failure = None
    options = {"platform": PLATFORM, "auth_config": _login(name), "stream": True, "decode": True}
    with progress.step(f"Pulling {name}") as step, engine.calls() as api:
        try:
            for event in api.pull(*split_tag(name), **options):
                failure = failure_in(event) or failure
                detail = event.get("progressDetail") or {}
                step.update(detail.get("current"), detail.get("total"))
        except docker.errors.APIError as error:
            failure = str(error.explanation)
    raise_if_disk_full(failure)
    return failure


def why_unavailable(engine: Engine, name: str) -> str | None:
    """Return why no registry serves the image `name`, or None if one does. Nothing is pulled."""
    with engine.calls() as api:
        try:
            api.inspect_distribution(name, _login(name))
        except docker.errors.APIError as error:
            return str(error.explanation)
    return None


def _login(name: str) -> dict[str, Any]:
    """Return the registry credentials for the image `name`, or {} to pull without a login.

    A Docker config copied from another machine may name a credential helper that this machine
    lacks. That gives a notice instead of an error.
    """
    try:
        with warnings.catch_warnings(action="ignore"):
            registry = docker.auth.resolve_repository_name(name)[0]
            return dict(docker.auth.load_config().resolve_authconfig(registry) or {})
    except docker.errors.DockerException as error:
        progress.notice(
            f"Lab asks for {name} without a login, since Docker's config.json gives none: "
            f"{error.__cause__ or error}"
        )
        return {}
