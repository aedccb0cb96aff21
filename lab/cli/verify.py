"""The `lab verify` command, which checks that targets fail before a fix and pass after it."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from lab.cli import options
from lab.cli.options import option
from lab.cli.output import print_json, say, say_fields, say_marked

if TYPE_CHECKING:
    from lab.verify.driver import Verification

Fix = Annotated[
    str,
    option("--fix FILE|REF", "The fix: a patch file, a commit, a branch, pr/N or a checkout."),
]
Base = Annotated[
    str | None,
    option(
        "--tvm REF",
        "The TVM to apply the fix to.  [default: the one that a REF is based on, or else the "
        "case's own, or else the latest release]",
    ),
]
_SIDES = ("without the fix", "with the fix")


@options.grouped
def command(
    targets: options.Targets = None,
    *,
    fix: Fix,
    tvm: Base = None,
    shared: options.RunOptions,
    repeat: options.Repeat = 1,
    junit: options.Junit = None,
    as_json: options.Json = False,
) -> None:
    """Check that each target fails before a fix and passes after it.

    With no target, check the tests that the fix adds or changes.
    """
    from lab.case.lookup import load_target
    from lab.cli.ci_files import files_for_ci
    from lab.cli.targets import targets_from
    from lab.cli.trials import TrialFactory
    from lab.errors import InputError
    from lab.trial import batch
    from lab.verify.driver import verify
    from lab.verify.fix import read_fix
    from lab.verify.own_tests import cases_of_tests

    trials = TrialFactory.of(shared)
    proposed = read_fix(fix, trials.settings)
    settings = replace(trials.settings, repo=proposed.repo or trials.settings.repo, scheduler=None)
    trials, base = replace(trials, settings=settings), tvm or proposed.base
    if targets:
        paths = batch.display_names(targets_from(targets, False, settings))
        cases = {name: load_target(path) for path, name in paths.items()}
    elif proposed.patch:
        own = cases_of_tests(proposed.patch, proposed.base or tvm or "latest", settings)
        cases = {"::".join(filter(None, (x.spec.script, x.spec.test))): x for x in own}
    else:
        raise InputError(f"{fix} is a whole version, with no tests of its own.", "Name a target.")
    trials.check_cases(list(cases.values()))

    verified, items = {}, []
    names = [f"{name} {side}" for name in cases for side in _SIDES]
    with files_for_ci(names, junit, allow_skips=False) as save:
        for name, case in cases.items():
            trial = replace(trials.for_case(case, base), repeat=repeat)
            verified[name] = each = verify(trial, proposed, settings)
            for side, result in zip(_SIDES, (each.before, each.after), strict=True):
                items.append(batch.Item(f"{name} {side}", result))
                save(items[-1])
            if not as_json:
                _show(name, each)
    if as_json:
        print_json([_document(name, each) for name, each in verified.items()])
    else:
        from lab.cli.batch_render import show_deviations

        show_deviations(items)
        proved = sum(each.is_proved for each in verified.values())
        say(f"\nThe fix is proved by {proved} of {len(verified)}.")
    raise typer.Exit(batch.exit_code(items, allow_skips=False))


def _show(name: str, verification: "Verification") -> None:
    say_marked("proved" if verification.is_proved else "unproved", f" {name}")
    sides = []
    for label, result in (("before", verification.before), ("after", verification.after)):
        failure = f": {result.outcome}" if result.outcome and result.outcome.kind != "ok" else ""
        sides.append((label, f"{result.verdict} on TVM {result.tvm_name}{failure}"[:200]))
    say_fields(*sides, ("reason", None if verification.is_proved else verification.reason))


def _document(name: str, verification: "Verification") -> dict[str, object]:
    return {
        "format": verification.before.format,
        "case": name,
        "proved": verification.is_proved,
        "reason": verification.reason,
        "before": verification.before.model_dump(mode="json"),
        "after": verification.after.model_dump(mode="json"),
    }
