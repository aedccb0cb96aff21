"""Resolve the targets on a command line to the paths of cases, scripts and models."""

from pathlib import Path

from lab.case.lookup import known_cases, locate
from lab.errors import InputError
from lab.settings import Settings


def targets_from(targets: list[str] | None, everything: bool, settings: Settings) -> list[Path]:
    """Return the paths that `targets` name, or with `everything` those of all known cases."""
    if bool(targets) == everything:
        raise InputError(
            "Give either targets or --all." if everything else "No target was given.",
            "Name a case, a script or a folder. `lab list` shows the cases.",
        )
    if not targets:
        return list(known_cases(settings).values())
    return list(dict.fromkeys(path for target in targets for path in locate(target, settings)))


def is_one_target(targets: list[str], paths: list[Path]) -> bool:
    """Return whether the user named exactly one case, script or model.

    A folder of targets does not count, even if it contains only one, so its output is a list.
    """
    if len(targets) != 1 or len(paths) != 1:
        return False
    return Path(targets[0]) not in paths[0].parents
