"""Which runtime a command gets."""

from functools import cache

from lab import progress
from lab.errors import EngineError
from lab.runtime.protocol import Runtime
from lab.settings import Settings


def open_runtime(settings: Settings, trusted: bool = False) -> Runtime:
    """Only `trusted` code, which ships with lab, leaves Docker without being told to."""
    if settings.runtime == "local":
        return _local(settings)
    found = _docker(settings)
    if not isinstance(found, EngineError):
        return found
    if settings.runtime == "docker" or not trusted:
        raise found
    return _local(settings, found)


@cache
def _docker(settings: Settings) -> Runtime | EngineError:
    from lab.runtime.docker import DockerRuntime

    try:
        return DockerRuntime(settings)
    except EngineError as error:
        return error


@cache
def _local(settings: Settings, fault: EngineError | None = None) -> Runtime:
    from lab.runtime.local import LocalRuntime

    runtime = LocalRuntime(settings)
    if fault:
        progress.notice(f"{fault}\nThis case ships with lab, so it runs with --runtime local.")
    return runtime


def forget() -> None:
    """For a process that outlives a command: connect anew, and clear what dead labs left."""
    for cached in (_docker, _local):
        cached.cache_clear()
