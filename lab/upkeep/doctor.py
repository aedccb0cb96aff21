"""Check that the machine has what lab needs, and suggest a fix for each problem."""

import os
import platform
import shutil
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from lab.errors import LabError, MachineError, as_lab_error
from lab.history.git import Git, GitError
from lab.history.mirror import CONNECT_TIMEOUT_SECONDS, Mirror
from lab.net import http
from lab.net.index import wheels_of
from lab.net.sources import sources
from lab.project.releases import PROJECT, wheel_table
from lab.project.repository import address_for
from lab.runtime import bubblewrap, gpu, registry, seal
from lab.runtime.choose import open_runtime
from lab.runtime.docker import DockerRuntime
from lab.runtime.mounted import count_layers
from lab.settings import Settings
from lab.text import format_size, redact

State = Literal["ok", "warning", "error"]

# A wheel's environment takes about 1 GB, and a source build's many times that.
_LEAST_DISK, _AMPLE_DISK = 3 << 30, 20 << 30
_AMPLE_MEMORY = 8 << 30  # a run's default limit


@dataclass(frozen=True)
class Check:
    """The result of one check of `lab doctor`, with the suggested fix if it found a problem."""

    check: str
    state: State
    detail: str
    fix: str | None = None


class _Warning(LabError):
    """A problem that `lab doctor` reports as a warning: lab can work, but not as well."""


def run_checks(settings: Settings) -> list[Check]:
    """Run all the checks of `lab doctor` in parallel, and return their results.

    A failed check is an error only if it stops lab from running even a TVM wheel. Any other is a
    warning.
    """
    local = settings.runtime == "local"
    checks: list[tuple[str, Callable[[Settings], str], State]] = [
        ("engine", _check_engine, "warning" if local else "error"),
        ("sandbox", _check_sandbox, "warning"),
        ("limits", _check_limits, "warning"),
        ("disk", _check_disk, "error"),
        ("layers", _check_layers, "warning"),
        ("memory", _check_memory, "warning"),
        ("GPU", _check_gpu, "warning"),
    ]
    if not settings.offline:
        checks += [("PyPI", _check_pypi, "error"), ("conda-forge", _check_conda_forge, "error")]
        checks += [] if local else [("base image", _check_base_image, "error")]
        checks += [("TVM's git", _check_git, "warning")]
    with ThreadPoolExecutor() as threads:
        return list(threads.map(partial(_run_check, settings), *zip(*checks, strict=True)))


def _run_check(
    settings: Settings, name: str, check: Callable[[Settings], str], state_on_failure: State
) -> Check:
    """Run one check and return its result.

    If it fails, its state is `state_on_failure`. A check that raises `_Warning` always gives a
    warning.
    """
    try:
        return Check(name, "ok", redact(check(settings)))
    except (LabError, OSError) as fault:
        error = as_lab_error(fault)
        state = "warning" if isinstance(error, _Warning) else state_on_failure
        return Check(name, state, redact(error.message), error.advice)


def _check_engine(settings: Settings) -> str:
    engine = DockerRuntime(settings).engine
    name, version = "Podman" if engine.is_podman else "Docker", engine.version
    detail = f"{name} {version['Version']} on {version['Arch']}"
    if version["Arch"] != "amd64":
        raise _Warning(
            f"{detail} emulates linux/amd64, slowly.", "Set DOCKER_HOST to an x86-64 engine."
        )
    return detail


def _check_sandbox(_: Settings) -> str:
    if not bubblewrap.available():
        raise _Warning(
            "bubblewrap is missing or not allowed, so --runtime local has no sandbox.",
            "Install it (apt install bubblewrap), and allow user namespaces.",
        )
    return "bubblewrap confines --runtime local"


def _check_limits(settings: Settings) -> str:
    polling_note = "Lab checks ten times a second, so a burst can overshoot."
    runtime = open_runtime(settings)
    if not isinstance(runtime, DockerRuntime):
        raise _Warning(
            f"The local runtime has no hard limit on memory or processes. {polling_note}",
            "Use Docker for scripts that may take the machine down.",
        )
    if ignored := runtime.engine.ignored_limits():
        raise _Warning(
            f"The engine ignores limits on {' and '.join(ignored)}. {polling_note}",
            "Give it those cgroup controllers. A rootless engine needs cgroup v2 and systemd.",
        )
    if not runtime.engine.info.get("SwapLimit", True):
        raise _Warning(
            "The engine cannot limit swap, so a script may swap instead of ending as `oom`.",
            "Boot with swapaccount=1, or turn swap off.",
        )
    return "the engine enforces the limits on memory and processes"


def _check_disk(settings: Settings) -> str:
    settings.home.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=settings.home).close()
    free = shutil.disk_usage(settings.home).free
    detail = f"{format_size(free)} free in {settings.home}"
    if free < _AMPLE_DISK:
        kind = MachineError if free < _LEAST_DISK else _Warning
        raise kind(f"Only {detail}.", "Run `lab prune --budget SIZE`, or move LAB_HOME.")
    return detail


def _check_layers(settings: Settings) -> str:
    """Check the store of installed layers, which in Docker is not in lab's home."""
    runtime = open_runtime(settings)
    if isinstance(runtime, DockerRuntime):
        place, engine = "the engine's volumes", runtime.engine
        complete, unfinished = count_layers(engine, settings)
        root = Path(engine.info.get("DockerRootDir", ""))
        if engine.is_on_this_host and os.path.isdir(root):
            if (free := shutil.disk_usage(root).free) < _LEAST_DISK:
                raise _Warning(
                    f"Only {format_size(free)} free for {place}, in {root}.",
                    "Run `lab prune --budget SIZE`, or move the engine's data.",
                )
            place += f", with {format_size(free)} free"
    else:
        place = str(settings.home / "local/layers")
        sealed = [seal.sealed_at(folder) is not None for folder in Path(place).glob("*")]
        complete, unfinished = sealed.count(True), sealed.count(False)
    detail = f"{complete} installed in {place}"
    return detail + (f"; {unfinished} unfinished, which no run uses" if unfinished else "")


def _check_memory(settings: Settings) -> str:
    capacity = open_runtime(settings).capacity()
    detail = f"{format_size(capacity.memory)} and {capacity.cpus} cores"
    if capacity.memory < (settings.memory or _AMPLE_MEMORY):
        raise _Warning(
            f"{detail}: less than a run's memory limit.",
            "Give the engine more memory, or lower LAB_MEMORY.",
        )
    return detail


def _check_gpu(settings: Settings) -> str:
    try:
        cards = gpu.usable(
            open_runtime(settings).gpus(), settings.gpus, wheel_table()["cuda"], None
        )
    except LabError as error:
        raise _Warning(
            f"GPU cases will be skipped: {error.message.removeprefix('It needs a GPU, and ')}",
            "They need an NVIDIA driver and, for Docker, the NVIDIA Container Toolkit.",
        ) from None
    detail = ", ".join(f"{card.name} (driver {card.driver})" for card in cards)
    if len(cards) > 1 and "microsoft" in platform.release().lower():
        raise _Warning(
            f"{detail}. WSL shows a run all cards; only CUDA_VISIBLE_DEVICES keeps it to one.",
            "Do not let scripts set that variable.",
        )
    return detail


def _check_pypi(settings: Settings) -> str:
    found, wheels = sources(), wheels_of(settings, PROJECT)
    if not wheels:
        raise MachineError(f"{found.index} has no {PROJECT}.", "Set PIP_INDEX_URL to one that has.")
    if not any(wheel.uploaded for wheel in wheels):
        raise _Warning(
            f"{found.index} gives no upload dates, so only locked cases can run.",
            "Use an index that serves the JSON form of the simple API.",
        )
    extras = {"proxy": found.proxy, "CA": found.certificates}
    return ", ".join([found.index, *(f"{name} {value}" for name, value in extras.items() if value)])


def _check_conda_forge(settings: Settings) -> str:
    _head(settings, f"{sources().channel}/noarch/repodata.json", "conda-forge's list of packages")
    return sources().channel


def _check_base_image(settings: Settings) -> str:
    """Check that the base image is present locally or can be pulled."""
    try:
        runtime = DockerRuntime(settings)
    except LabError:
        raise _Warning("It cannot be checked without the engine.", "Start the engine.") from None
    if (image := runtime.engine.image(settings.base)) and image["Architecture"] == "amd64":
        for deviation in runtime.base(settings.base).deviations:
            raise _Warning(f"{settings.base} is not used. {deviation.reason}", "Change LAB_BASE.")
        return f"{settings.base} is available locally"
    if refusal := registry.why_unavailable(runtime.engine, settings.base):
        _head(settings, f"{settings.debian_mirror}/dists/bookworm/InRelease", "Debian")
        raise _Warning(
            f"No registry serves {settings.base}, so lab bootstraps Debian: {refusal}",
            "Run `docker login`, give the engine a proxy or a registry mirror, or name an image "
            "in LAB_BASE.",
        )
    return f"{settings.base} can be pulled"


def _check_git(settings: Settings) -> str:
    address = address_for(settings.repo)
    try:
        # Run git in `/`, so that the config of the repository lab was started in does not apply.
        full_address = Mirror(settings.home, address).address
        Git(Path("/"))("ls-remote", "--", full_address, "HEAD", timeout=CONNECT_TIMEOUT_SECONDS)
    except GitError as error:
        raise MachineError(
            f"{address} is out of reach: {error.message}",
            "Only source builds need it. Name a clone or a mirror in LAB_REPO.",
        ) from None
    return address


def _head(settings: Settings, address: str, wanted: str) -> None:
    """Send a HEAD request to `address`, and raise if it fails. `wanted` names it in the error."""
    with http.connect(settings, wanted) as session:
        session.head(address, allow_redirects=True, timeout=15).raise_for_status()
