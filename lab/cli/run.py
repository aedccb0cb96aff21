"""The `lab run` command."""

import os
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from lab.cli import options
from lab.cli.options import option
from lab.cli.output import print_json
from lab.errors import InputError, LabError, is_disk_full

if TYPE_CHECKING:
    from lab.trial.batch import Item

Expect = Annotated[
    Literal["passed", "reproduced", "failed", "unbuildable", "skipped"] | None,
    option("--expect", "The verdict to expect. Any other verdict gives a non-zero exit code."),
]


@options.grouped
def command(
    targets: options.Targets = None,
    everything: options.All = False,
    tvm: options.Tvm = None,
    *,
    shared: options.BatchOptions,
    expect: Expect = None,
    allow_skips: options.AllowSkips = False,
    repeat: options.Repeat = 1,
    keep: options.Keep = None,
    shard: options.Shard = None,
    junit: Annotated[
        Path | None, option("--junit FILE", "Write the results to FILE as JUnit XML.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Run cases or scripts, and say whether the reported failure appears."""
    from lab.case.model import Case, package_name
    from lab.cli import batch_render, render
    from lab.cli.inputs import parse_shard
    from lab.cli.targets import is_one_target, targets_from
    from lab.cli.trials import TrialFactory, keep_folder_of
    from lab.trial import Trial, batch
    from lab.trial.keep import require_new

    trials = TrialFactory.of(shared)
    settings = trials.settings
    paths = targets_from(targets, everything, settings)
    single = not shard and is_one_target(targets or [], paths)
    if keep and settings.scheduler:
        raise InputError("--keep cannot bring files back from a cluster.", "Leave out --scheduler.")
    require_new(keep)
    trials.check_targets(paths)

    def trial_of(case: Case) -> Trial:
        folder = keep_folder_of(case, keep) if keep and not single else keep
        return replace(trials.for_case(case, tvm), expect=expect, repeat=repeat, keep=folder)

    index, count = parse_shard(shard)
    paths = paths[index::count]
    with _files_for_ci(batch.display_names(paths).values(), junit, allow_skips) as save:

        def on_item(item: "Item") -> None:
            save(item)  # Save before printing, which fails if stdout is closed.
            if not single:
                batch_render.show_line(item, err=as_json)

        items = batch.run_targets(settings, paths, trial_of, on_item)
    only = items[0].answer if single else None
    if isinstance(only, LabError):
        raise only
    if as_json:
        documents = [batch_render.document(item) for item in items]
        print_json(documents[0] if single else documents)
    elif only:
        render.show_result(only, [package_name(spec) for spec in shared.packages or ()])
    else:
        batch_render.show_summary(items)
    raise typer.Exit(batch.exit_code(items, allow_skips))


@contextmanager
def _files_for_ci(
    names: Collection[str], junit: Path | None, allow_skips: bool
) -> Iterator[Callable[["Item"], None]]:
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

    def save(item: "Item") -> None:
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
