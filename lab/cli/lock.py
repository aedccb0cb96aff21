"""The `lab lock` command, which records the exact packages of a case."""

from typing import Annotated

from lab.cli import options
from lab.cli.options import option
from lab.cli.output import print_json, say, say_fields

_SHOWN_TOOLCHAIN_PACKAGES = (
    "python",
    "gxx_impl_linux-64",
    "llvmdev",
    "cuda-version",
    "cudatoolkit",
    "pytorch",
)


def command(
    targets: options.Targets = None,
    everything: options.All = False,
    refresh: Annotated[
        bool, option("--refresh", "Resolve the pins again even if the lock is up to date.")
    ] = False,
    repo: options.Repo = None,
    offline: options.Offline = None,
    as_json: options.Json = False,
) -> None:
    """Resolve a case's pinned versions to exact packages with hashes, and write its lock.json."""
    from lab.case.lookup import load_target
    from lab.cli.targets import is_one_target, targets_from
    from lab.settings import load_settings
    from lab.trial.lock import lock_case

    settings = load_settings(repo=repo, offline=offline)
    paths = targets_from(targets, everything, settings)
    documents = []
    for case in map(load_target, paths):
        path, locks = lock_case(settings, case, refresh)
        listed = {name: lock.model_dump(mode="json") for name, lock in locks.items()}
        documents.append({"format": 1, "case": case.name, "path": path, "locks": listed})
        if as_json:
            continue
        say(f"Locked {case.name}" + (f" in {path}" if path else ", in lab's state"))
        for name, lock in locks.items():
            files = [
                *(f for f in lock.toolchain if f.name in _SHOWN_TOOLCHAIN_PACKAGES),
                *lock.tvm,
                *lock.packages,
            ]
            say_fields((f"{name} ", ", ".join(f"{file.name} {file.version}" for file in files)))
            say_fields(*(("deviation", str(deviation)) for deviation in lock.deviations))
    if as_json:
        print_json(documents[0] if is_one_target(targets or [], paths) else documents)
