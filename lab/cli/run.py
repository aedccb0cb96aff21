"""The `lab run` command, which runs cases and prints their verdicts."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from lab.cli import options
from lab.cli.options import option
from lab.cli.output import print_json
from lab.errors import InputError, LabError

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
    junit: options.Junit = None,
    as_json: options.Json = False,
) -> None:
    """Run cases or scripts, and say whether the reported failure appears."""
    from lab.case.model import Case, package_name
    from lab.cli import batch_render, render
    from lab.cli.ci_files import files_for_ci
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
    with files_for_ci(batch.display_names(paths).values(), junit, allow_skips) as save:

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
