"""Write the JUnit file and GitHub's step summary while a command's results come in."""

import os
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from lab.errors import InputError, is_disk_full
from lab.trial.batch import Item


@contextmanager
def files_for_ci(
    names: Collection[str], junit: Path | None, allow_skips: bool
) -> Iterator[Callable[[Item], None]]:
    """Yield a function that records a result for the JUnit file and GitHub's step summary.

    The files are opened first, so that a bad path fails before runs that may take hours. They are
    completed however the block ends.
    """
    summary = os.environ.get("GITHUB_STEP_SUMMARY")
    if not junit and not summary:
        yield lambda _: None
        return
    from lab.report import ci
    from lab.runtime import owner

    items: list[Item] = []

    def add_to_summary(text: str) -> None:
        if summary:
            with _explain_write_errors("GITHUB_STEP_SUMMARY", summary), open(summary, "ab") as file:
                file.write(text.encode())

    def save(item: Item) -> None:
        with owner.uninterrupted():
            items.append(item)
            if report:
                report.add(item)

    add_to_summary("")
    with _explain_write_errors("--junit", junit):
        report = junit and ci.JunitFile(junit, names, allow_skips)
    try:
        yield save
    finally:
        with owner.uninterrupted():
            if report:
                report.write()
            add_to_summary(ci.step_summary(items, allow_skips, len(names) - len(items)))


@contextmanager
def _explain_write_errors(option: str, path: object) -> Iterator[None]:
    """Turn a failure to write `path` into an InputError that names `option`.

    A full disk is not the user's mistake, so that error is raised unchanged.
    """
    try:
        yield
    except OSError as error:
        if is_disk_full(error):
            raise
        raise InputError(
            f"{option}: {path} cannot be written: {error.strerror}.",
            "Name a file in a writable folder.",
        ) from None
