"""List the GPUs, check them against a CUDA toolkit, and reserve one for each trial."""

import csv
import shutil
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from packaging.version import Version

from lab import progress
from lab.case.fields import Model
from lab.errors import InputError, Skipped
from lab.runtime import owner

QUERY = (
    "nvidia-smi",
    "--query-gpu=index,uuid,name,driver_version,compute_cap",
    "--format=csv,noheader",
)
# Drivers before 510 do not know compute_cap.
OLD_QUERY = (QUERY[0], QUERY[1].removesuffix(",compute_cap"), QUERY[2])

# The oldest NVIDIA driver that each major version of CUDA runs on.
_MIN_DRIVER = {9: 384, 10: 410, 11: 450, 12: 525, 13: 580}
# The first CUDA toolkit that supports each compute capability.
_FIRST_TOOLKIT = {
    (7, 0): "9.0",
    (7, 5): "10.0",
    (8, 0): "11.0",
    (8, 6): "11.1",
    (8, 9): "11.8",
    (10, 0): "12.8",
    (10, 3): "12.9",
    (12, 0): "12.8",
    (12, 1): "12.9",
}
# The oldest compute capability that each major version of CUDA supports.
_OLDEST_CAPABILITY = {11: (3, 5), 12: (5, 0), 13: (7, 5)}


class Gpu(Model):
    """An NVIDIA GPU as nvidia-smi reports it, with its driver version and compute capability."""

    index: int
    uuid: str
    name: str
    driver: str
    capability: str | None = None


def parse_listing(text: str) -> list[Gpu]:
    """Parse the CSV output of nvidia-smi into GPUs.

    nvidia-smi prints its errors on the same stream, so lines that are not rows are skipped.
    """
    found = []
    for row in csv.reader(text.splitlines(), skipinitialspace=True):
        if len(row) >= 4 and row[0].isdigit() and row[1].startswith("GPU-"):
            index, uuid, name, driver = row[:4]
            capability = row[4] if len(row) > 4 and row[4][:1].isdigit() else None
            found.append(
                Gpu(index=int(index), uuid=uuid, name=name, driver=driver, capability=capability)
            )
    return found


def host_gpus() -> list[Gpu]:
    """Return this machine's GPUs, or raise Skipped with the reason if there are none."""
    if shutil.which(QUERY[0]) is None:
        raise Skipped("It needs a GPU, and this machine has no nvidia-smi.")
    for query in (QUERY, OLD_QUERY):
        try:
            answer = subprocess.run(query, capture_output=True, text=True, timeout=60)
        except subprocess.TimeoutExpired:
            raise Skipped("It needs a GPU, and nvidia-smi does not answer.") from None
        if found := parse_listing(answer.stdout):
            return found
    output = " ".join((answer.stdout + answer.stderr).split())[:200]
    raise Skipped(f"It needs a GPU, and nvidia-smi lists none: {output}")


def unfit(gpu: Gpu, toolkit: str, runtime: str | None = None) -> str | None:
    """Return why `gpu` cannot run kernels compiled by CUDA `toolkit`, or None if it can.

    `runtime` is the CUDA version that TVM links against, which the driver must also support.
    """
    for version in filter(None, (toolkit, runtime)):
        major = Version(version).major
        least = _MIN_DRIVER.get(major, max(_MIN_DRIVER.values()) if major > 13 else 0)
        if int(gpu.driver.partition(".")[0]) < least:
            return f"CUDA {version} needs driver {least} or later, and the driver is {gpu.driver}"
    if gpu.capability is None:
        return None
    card, target = Version(gpu.capability).release, f"sm_{gpu.capability.replace('.', '')}"
    first = [version for since, version in _FIRST_TOOLKIT.items() if since <= card]
    # A major version alone means its newest minor version.
    if first and Version(toolkit if "." in toolkit else f"{toolkit}.99") < Version(first[-1]):
        return f"the {gpu.name} is {target}, which needs CUDA {first[-1]} or later, not {toolkit}"
    if card < _OLDEST_CAPABILITY.get(min(Version(toolkit).major, 13), (0,)):
        return f"the {gpu.name} is {target}, which CUDA {toolkit} no longer targets"
    return None


def usable(gpus: Sequence[Gpu], chosen: str | None, toolkit: str, runtime: str | None) -> list[Gpu]:
    """Return the GPUs that `--gpus` (`chosen`) allows and that the CUDA versions support.

    Raise Skipped if there are none.
    """
    if chosen not in (None, "all"):
        names = {name: gpu for gpu in gpus for name in (str(gpu.index), gpu.uuid)}
        if unknown := [name for name in str(chosen).split(",") if name not in names]:
            listed = ", ".join(f"{gpu.index} ({gpu.name})" for gpu in gpus)
            raise InputError(f"There is no GPU {unknown[0]}.", f"--gpus takes {listed}, or a UUID.")
        gpus = [names[name] for name in str(chosen).split(",")]
    fitting = [gpu for gpu in gpus if unfit(gpu, toolkit, runtime) is None]
    if not fitting:
        raise Skipped(f"No GPU fits: {unfit(gpus[0], toolkit, runtime)}.")
    return fitting


@contextmanager
def lease(home: Path, gpus: Sequence[Gpu]) -> Iterator[Gpu]:
    """Reserve one of `gpus` for the duration of the block, waiting until one is free.

    The reservation excludes every other trial that uses the same `home` folder.
    """
    from filelock import FileLock, Timeout

    def take(held: ExitStack) -> Gpu | None:
        for gpu in gpus:
            with suppress(Timeout):
                held.enter_context(FileLock(home / "mutex" / f"{gpu.uuid}.lock", blocking=False))
                return gpu
        return None

    with ExitStack() as held:
        if (taken := take(held)) is None:
            with progress.step("Waiting for a free GPU"):
                while (taken := take(held)) is None:
                    owner.check_interrupt()
                    time.sleep(0.2)
        yield taken
