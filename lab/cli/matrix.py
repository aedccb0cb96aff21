"""The `lab matrix` command, which runs several targets on several versions of TVM."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from lab.cli import options
from lab.cli.options import option
from lab.cli.output import print_json, say, say_table

if TYPE_CHECKING:
    from lab.trial.batch import Item
    from lab.trial.performance import SpeedChange

# A longer table shows a model's figures only where its speed has changed.
_MOST_WITH_FIGURES = 20

Versions = Annotated[
    list[str] | None,
    option(
        "--tvm REF",
        "A TVM version to run on, as one column of the table. Repeatable.  "
        "[default: every final release that has a wheel]",
    ),
]


@options.grouped
def command(
    targets: options.Targets = None,
    versions: Versions = None,
    pre: Annotated[
        bool, option("--pre", "Without --tvm, also run on pre-releases and .post releases.")
    ] = False,
    *,
    shared: options.BatchOptions,
    allow_skips: options.AllowSkips = False,
    repeat: options.Repeat = 1,
    as_json: options.Json = False,
) -> None:
    """Run cases on several TVM versions, and show a table of verdicts.

    With no target, run every case that `lab list` shows.
    """
    from lab.case.model import Case
    from lab.cli import batch_render
    from lab.cli.targets import targets_from
    from lab.cli.trials import TrialFactory
    from lab.project.releases import all_wheels
    from lab.trial import Trial, batch
    from lab.trial.performance import speed_changes

    trials = TrialFactory.of(shared)
    settings = trials.settings
    paths = targets_from(targets, not targets, settings)
    trials.check_targets(paths)

    def trial_of(case: Case, tvm: str) -> Trial:
        return replace(trials.for_case(case, tvm), repeat=repeat)

    refs = [ref for given in versions or () for ref in given.split(",")] or [
        str(wheel.version) for wheel in all_wheels(settings) if wheel.is_final or pre
    ]
    refs = list(dict.fromkeys(refs))
    show = partial(batch_render.show_line, err=True)
    trials_by_column = [partial(trial_of, tvm=ref) for ref in refs]
    columns = batch.run_columns(settings, paths, trials_by_column, show)
    rows = list(zip(*columns, strict=True))
    items = [item for row in rows for item in row]
    if as_json:
        print_json([batch_render.document(item) for item in items])
    else:
        changes = speed_changes(columns, trials_by_column, replace(settings, jobs=1))
        has_figures = len(rows) <= _MOST_WITH_FIGURES
        cells = []
        for row in rows:
            own = [change for change in changes if change.path == row[0].path]
            cells += [*_table_rows(row), *(_figure_rows(row, own) if has_figures or own else ())]
        say_table([["case", *(x + " with a patch" * bool(shared.patch) for x in refs)], *cells])
        if any(item.exit_code(allow_skips) == 1 for item in items):
            say("\n* marks a verdict that the case does not expect.")
        if any(item.caveat for item in items):
            say("\n? marks a pass that does not rule out the report. `lab run` says why.")
    batch_render.show_deviations(items, err=as_json)
    batch_render.show_changes(columns, settings, err=as_json)
    raise typer.Exit(batch.exit_code(items, allow_skips))


def _table_rows(row: Sequence["Item"]) -> Iterator[list[str]]:
    """Yield a target's table row, then a row for each test whose result differs between TVMs."""
    yield [row[0].name, *map(_cell, row)]
    ran = [item for item in row if item.tests]
    for test in dict.fromkeys(test for item in ran for test in item.tests):
        if len({item.tests.get(test) for item in ran}) > 1:
            yield [f"  {test}", *(item.tests.get(test, "-") for item in row)]


def _figure_rows(row: Sequence["Item"], changes: Sequence["SpeedChange"]) -> Iterator[list[str]]:
    """Yield a row for each figure of a model, marking each change that is beyond the noise."""
    from lab.cli.render import model_figures
    from lab.result import Result

    figures = [model_figures(x.answer) if isinstance(x.answer, Result) else {} for x in row]
    for change in changes:
        factor, way = (change.ratio, "slower") if change.ratio > 1 else (1 / change.ratio, "faster")
        figures[change.column][change.metric] += f" ({factor:.2g} times {way})"
    for name in dict.fromkeys(name for cell in figures for name in cell):
        yield [f"  {name}", *(cell.get(name, "-") for cell in figures)]


def _cell(item: "Item") -> str:
    """Return a table cell: the verdict, with `*` if the case expects a different verdict."""
    is_unexpected = item.exit_code(allow_skips=True) == 1
    return item.state + "?" * bool(item.caveat) + "*" * is_unexpected
