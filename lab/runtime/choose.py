"""Choose between the Docker runtime and the local runtime."""

from functools import cache

from lab import progress
from lab.errors import EngineError
from lab.runtime.protocol import Runtime
from lab.settings import Settings


def open_runtime(settings: Settings, trusted: bool = False) -> Runtime:
    """Return the runtime that the settings select, which is Docker by default.

    If no runtime is selected and the engine is unreachable, only `trusted` code (a case that ships
    with lab) falls back to the local runtime. Otherwise EngineError is raised.
    """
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


def clear_cached_runtimes() -> None:
    """Clear the cached runtimes, for a process that outlives a command, such as a Dask worker.

    The next `open_runtime` reconnects, and cleans up after lab processes that were killed.
    """
    for cached in (_docker, _local):
        cached.cache_clear()
