"""The `lab bisect` command, which finds the release or commit that brought or fixed a failure."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from lab import progress, state
from lab.cli import options
from lab.cli.options import option
from lab.errors import InputError

if TYPE_CHECKING:
    from lab.case.model import Case
    from lab.settings import Settings

Target = Annotated[
    str | None,
    typer.Argument(
        metavar="TARGET",
        help="A case, a script, an ONNX model, or a folder of these.  "
        "[default: the case in the current folder, or else the last case that was run]",
        autocompletion=options.complete_case,
    ),
]
Good = Annotated[
    str | None,
    option(
        "--good REF",
        "A version on which the case passes. If it is newer than --bad, lab looks for the fix.  "
        "[default: search backwards from --bad]",
    ),
]
Resume = Annotated[
    bool,
    option(
        "--resume",
        "Continue an interrupted bisect, reusing its saved runs. With no target, --good or "
        "--bad, continue the last bisect started in this folder.",
    ),
]
DryRun = Annotated[
    bool, option("--dry-run", "Run nothing; only estimate the number of builds and the time.")
]
NoBuild = Annotated[
    bool,
    option("--no-build", "Name the likely commits without compiling TVM, and stop there."),
]
Commits = Annotated[
    bool,
    option(
        "--commits", "After narrowing to two releases, build TVM from source to find the commit."
    ),
]
Metric = Annotated[
    str | None,
    option(
        "--metric WHAT",
        "Find where a number increased, instead of a failure. WHAT is `time`, `memory`, or the "
        "label of (or a regex for) a number that the script prints.",
    ),
]
Find = Annotated[
    Literal["build-failure"] | None,
    option("--find", "Find the commit at which TVM stops building."),
]
Confidence = Annotated[
    float,
    option(
        "--confidence P",
        "In case the failure is flaky, repeat runs until the answer is right with probability P.",
        min=0.5,
        max=0.9999,
    ),
]
Repeat = Annotated[
    int,
    option(
        "--repeat N",
        "Require at least N passing runs before trusting that a version passes.",
        min=1,
    ),
]

_EXIT_CODES = {"found": 0, "no-change": 1, "range": 3}


@options.grouped
def command(
    context: typer.Context,
    target: Target = None,
    good: Good = None,
    bad: Annotated[str | None, option("--bad REF", "A version on which the case fails.")] = None,
    resume: Resume = False,
    dry_run: DryRun = False,
    no_build: NoBuild = False,
    pre: Annotated[bool, option("--pre", "Also test pre-releases and .post releases.")] = False,
    commits: Commits = False,
    axis: Annotated[
        str,
        option(
            "--axis PIN",
            "Whose versions to bisect: tvm, a Python package, python, llvm, compiler, cmake or "
            "cuda.",
        ),
    ] = "tvm",
    tvm: options.Tvm = None,
    metric: Metric = None,
    find: Find = None,
    confidence: Confidence = 0.99,
    *,
    shared: options.BatchOptions,
    repeat: Repeat = 1,
    as_json: options.Json = False,
) -> None:
    """Find the release or commit that introduced a failure, or that fixed it."""
    from lab.bisect import driver
    from lab.bisect.folder import FolderBisect
    from lab.bisect.forecast import forecast
    from lab.bisect.request import Request
    from lab.case.lookup import locate
    from lab.cli import bisect_render
    from lab.cli.targets import is_one_target
    from lab.cli.trials import TrialFactory
    from lab.trial.record import target_of

    settings = shared.settings()
    if bad is None:
        if resume and not (good or target):
            _resume_last(context, settings)
            return
        raise InputError(
            "--bad is missing.",
            "Give a version on which the case fails, as in --good 0.25.0 --bad 0.27.0.",
        )
    flags, trials = _given_flags(context), TrialFactory.of(shared)

    def request_of(case: "Case", given_target: str | None = None) -> Request:
        target_args = (
            [given_target or target_of(case)] if case.path.exists() or given_target else []
        )
        return Request(
            trials.for_case(case, tvm, tests_at=bad),
            good=good,
            bad=bad,
            axis=axis,
            metric=metric,
            build_failure=find is not None,
            pre=pre,
            commits=commits,
            confidence=confidence,
            repeat=repeat,
            resume=resume,
            no_build=no_build,
            command=("lab", "bisect", *target_args, *flags),
        )

    ends = [*(("--good", good) if good else ()), "--bad", bad]
    paths = locate(target, settings) if target and Path(target).is_dir() else []
    if target and paths and not is_one_target([target], paths):
        if dry_run or metric or find:
            raise InputError(
                "--dry-run, --metric and --find take one case, and not a folder of them.",
                f"Name one, such as {paths[0]}.",
            )
        trials.check_targets(paths)
        with _resumable(settings, [target, *flags, *ends]):
            groups = bisect_render.run_and_show_folder(
                FolderBisect(paths, request_of, settings), as_json
            )
        codes = {x.error.exit_code if x.error else _EXIT_CODES[x.status] for x in groups}
        raise typer.Exit(next((code for code in (2, 3, 0) if code in codes), 1))

    case = _case_to_bisect(target, settings, case_optional=find is not None)
    trials.check_cases([case])
    request = request_of(case, target)
    if dry_run:
        bisect_render.show_estimate(forecast(request, settings), as_json)
        return
    with _resumable(settings, [*request.command[2:], *ends]):
        report, file = driver.bisect(request, settings)
    bisect_render.show_report(report, file, as_json)
    raise typer.Exit(_EXIT_CODES[report.status])


@contextmanager
def _resumable(settings: "Settings", arguments: list[str]) -> Iterator[None]:
    """Save a bisect's arguments for `--resume`, and print how to resume after an interrupt.

    The arguments may contain private values, so only the user can read the file.
    """
    from lab.case.private import redact_command_line

    state.write_json(_last_bisect_file(settings), {"arguments": arguments}, private=True)
    # Files written by earlier releases of lab may be readable by everyone.
    for older in _last_bisect_file(settings).parent.glob("*.json"):
        with suppress(OSError):
            older.chmod(0o600)
    try:
        yield
    except KeyboardInterrupt:
        shown = arguments if redact_command_line(arguments) == arguments else []
        progress.notice(f"To carry on: {shlex.join(['lab', 'bisect', *shown, '--resume'])}")
        raise


def _case_to_bisect(target: str | None, settings: "Settings", case_optional: bool) -> "Case":
    """Return the case to bisect: `target`, the current folder's case, or the last case run.

    With `case_optional`, a case that only imports TVM is used instead of the last case run.
    """
    from lab.case.load import CASE_FILE
    from lab.case.lookup import find_case, last_run
    from lab.case.script import import_tvm_case

    if target:
        return find_case(target, settings)
    if Path(CASE_FILE).is_file():
        case, origin = find_case(".", settings), "the case in this folder"
    elif case_optional:
        return import_tvm_case()
    elif found := last_run(settings):
        case, origin = found, "the case last run"
    else:
        raise InputError("No target was given, and none has been run.", "Name a case or a script.")
    progress.notice(f"Bisecting {case.name}, {origin}.")
    return case


def _given_flags(context: typer.Context) -> list[str]:
    """Return the given options that affect the bisect's answer, except --good and --bad."""
    left_out = ("target", "good", "bad", "resume", "dry_run", "as_json")
    args = []
    for flag in context.command.params:
        value = context.params[flag.name or ""]
        if flag.name not in left_out and value != flag.default:
            for each in value if isinstance(value, list | tuple) else [value]:
                args += [flag.opts[0]] if each is True else [flag.opts[0], str(each)]
    return args


def _last_bisect_file(settings: "Settings") -> Path:
    """Return the file that stores the arguments of the last bisect started in this directory.

    Each working directory has its own file, so that relative paths keep their meaning.
    """
    return settings.home / "last-bisect" / f"{state.digest(Path.cwd())}.json"


def _resume_last(context: typer.Context, settings: "Settings") -> None:
    """Run the last bisect started in this directory again, with `--resume` added."""
    from lab.case.private import redact_command_line

    last = state.read_json(_last_bisect_file(settings))
    if last is None or "arguments" not in last:
        raise InputError(
            "No bisect was started in this folder.", "Start one with --good and --bad."
        )
    progress.notice(f"Resuming lab bisect {shlex.join(redact_command_line(last['arguments']))}")
    # Options on this command line come last, so that they override the saved options.
    given = [*_given_flags(context), "--resume"]
    given += ["--json"] * context.params["as_json"] + ["--dry-run"] * context.params["dry_run"]
    with context.command.make_context("bisect", [*last["arguments"], *given]) as again:
        context.command.invoke(again)
