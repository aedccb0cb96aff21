"""`lab run`."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from lab.cli import options
from lab.cli.output import print_json
from lab.errors import InputError, LabError

if TYPE_CHECKING:
    from lab.trial.batch import Item

Expect = Annotated[
    Literal["passed", "reproduced", "failed", "unbuildable", "skipped"] | None,
    typer.Option("--expect", help="Exit with 1 on any other verdict."),
]
Junit = Annotated[Path | None, typer.Option("--junit", metavar="FILE", help="Write a JUnit file.")]
Shard = Annotated[
    str | None, typer.Option("--shard", metavar="I/N", help="Run part I of N, counted from 1.")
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
    shard: Shard = None,
    junit: Junit = None,
    as_json: options.Json = False,
) -> None:
    """Run cases or scripts, and say whether the reported failure appears."""
    from functools import partial

    from lab.case.model import package_name
    from lab.cli import render
    from lab.cli.targets import is_one_target, targets_from
    from lab.trial import batch

    settings = shared.settings()
    trial_of = shared.trials(tvm=tvm, expect=expect, repeat=repeat)
    paths = _sharded(targets_from(targets, everything, settings), shard)
    single = bool(targets) and not shard and is_one_target(targets or [], paths)
    if junit:
        _check_writable(junit)
    on_item = None if single else partial(render.show_line, err=as_json)
    items = batch.run_targets(settings, paths, trial_of, on_item)
    _write_for_ci(items, junit, allow_skips)
    if single and isinstance(items[0].answer, LabError):
        raise items[0].answer
    if as_json:
        documents = [render.document(item) for item in items]
        print_json(documents[0] if single else documents)
    elif single and not isinstance(items[0].answer, LabError):
        render.show_result(items[0].answer, [package_name(spec) for spec in shared.packages or ()])
    else:
        render.show_summary(items)
    raise typer.Exit(batch.exit_code(items, allow_skips))


def _sharded(paths: list[Path], shard: str | None) -> list[Path]:
    if shard is None:
        return paths
    found = re.fullmatch(r"([0-9]+)/([0-9]+)", shard)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise InputError(
            f"--shard: {shard!r} is no part.", "Give I/N with I from 1 to N, as in 2/4."
        )
    return paths[int(found[1]) - 1 :: int(found[2])]


def _check_writable(path: Path) -> None:
    """Before the runs, which may take hours."""
    nearest = next(folder for folder in path.absolute().parents if folder.exists())
    if path.is_dir() or not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"--junit: {path} cannot be written.", "Name a file in a writable folder.")


def _write_for_ci(items: "list[Item]", junit: Path | None, allow_skips: bool) -> None:
    summary = os.environ.get("GITHUB_STEP_SUMMARY")
    if not junit and not summary:
        return
    from lab import state
    from lab.report import ci

    if junit:
        state.write_atomic(junit, ci.junit(items, allow_skips))
    if summary:
        with open(summary, "a", encoding="utf-8") as file:
            file.write(ci.step_summary(items, allow_skips))
