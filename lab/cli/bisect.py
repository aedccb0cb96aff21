"""`lab bisect`."""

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
        metavar="[TARGET]",
        help="A case, script, model, or folder of these.  [default: the case here, or last run]",
        autocompletion=options.complete_case,
    ),
]
Good = Annotated[str | None, option("--good REF", "Where it passes.  [default: search back]")]
Resume = Annotated[
    bool, option("--resume", "Reuse saved runs. Alone: the last bisect started here.")
]
DryRun = Annotated[bool, option("--dry-run", "Tell the builds and the time to expect.")]
Commits = Annotated[bool, option("--commits", "Go on from two releases into the source.")]
Metric = Annotated[
    str | None, option("--metric WHAT", "Find a growth in time, memory or a printed number.")
]
Find = Annotated[
    Literal["build-failure"] | None, option("--find", "Find where TVM stops building.")
]
Confidence = Annotated[
    float, option("--confidence P", "For the whole answer.", min=0.5, max=0.9999)
]
Repeat = Annotated[int, option("--repeat N", "The fewest passes that count as a pass.", min=1)]

_EXIT_CODES = {"found": 0, "no-change": 1, "range": 3}


@options.grouped
def command(
    context: typer.Context,
    target: Target = None,
    good: Good = None,
    bad: Annotated[str | None, option("--bad REF", "Where it fails.")] = None,
    resume: Resume = False,
    dry_run: DryRun = False,
    pre: Annotated[bool, option("--pre", "Try pre-releases and .post releases too.")] = False,
    commits: Commits = False,
    axis: Annotated[str, option("--axis PIN", "What moves: tvm, a package, or a tool.")] = "tvm",
    tvm: options.Tvm = None,
    metric: Metric = None,
    find: Find = None,
    confidence: Confidence = 0.99,
    *,
    shared: options.BatchOptions,
    repeat: Repeat = 1,
    as_json: options.Json = False,
) -> None:
    """Find the release or commit that brought a failure, or fixed it."""
    from lab.bisect import driver
    from lab.bisect.folder import FolderBisect
    from lab.bisect.forecast import forecast
    from lab.bisect.request import Request
    from lab.case.lookup import locate
    from lab.cli import bisect_render
    from lab.cli.targets import is_one_target
    from lab.cli.trials import Trials
    from lab.trial.record import target_of

    settings = shared.settings()
    if bad is None:
        if resume and not (good or target):
            _resume_last(context, settings)
            return
        raise InputError(
            "--bad is missing.", "Say where it fails, as in --good 0.25.0 --bad 0.27.0."
        )
    flags, trials = _flags(context), Trials.of(shared)

    def request_of(case: "Case", named: str | None = None) -> Request:
        words = [named or target_of(case)] if case.path.exists() or named else []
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
            command=("lab", "bisect", *words, *flags),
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
            groups = bisect_render.show_folder(FolderBisect(paths, request_of, settings), as_json)
        codes = {x.error.exit_code if x.error else _EXIT_CODES[x.status] for x in groups}
        raise typer.Exit(next((code for code in (2, 3, 0) if code in codes), 1))

    case = _case(target, settings, may_be_none=find is not None)
    trials.check_cases([case])
    request = request_of(case, target)
    if dry_run:
        bisect_render.show_forecast(forecast(request, settings), as_json)
        return
    with _resumable(settings, [*request.command[2:], *ends]):
        report, file = driver.bisect(request, settings)
    bisect_render.show_report(report, file, as_json)
    raise typer.Exit(_EXIT_CODES[report.status])


@contextmanager
def _resumable(settings: "Settings", arguments: list[str]) -> Iterator[None]:
    """Save the arguments for `--resume`. They may hold private values."""
    from lab.case.private import public_words

    state.write_json(_last(settings), {"arguments": arguments}, private=True)
    for older in _last(settings).parent.glob("*.json"):  # Earlier releases let anybody read these.
        with suppress(OSError):
            older.chmod(0o600)
    try:
        yield
    except KeyboardInterrupt:
        shown = arguments if public_words(arguments) == arguments else []
        progress.notice(f"To carry on: {shlex.join(['lab', 'bisect', *shown, '--resume'])}")
        raise


def _case(target: str | None, settings: "Settings", may_be_none: bool) -> "Case":
    from lab.case.load import CASE_FILE
    from lab.case.lookup import find_case, last_run
    from lab.case.script import import_only

    if target:
        return find_case(target, settings)
    if Path(CASE_FILE).is_file():
        case, whence = find_case(".", settings), "the case in this folder"
    elif may_be_none:
        return import_only()
    elif found := last_run(settings):
        case, whence = found, "the case last run"
    else:
        raise InputError("No target was given, and none has been run.", "Name a case or a script.")
    progress.notice(f"Bisecting {case.name}, {whence}.")
    return case


def _flags(context: typer.Context) -> list[str]:
    """The options that were given and that bear on the answer, but for the ends."""
    left_out = ("target", "good", "bad", "resume", "dry_run", "as_json")
    words = []
    for flag in context.command.params:
        value = context.params[flag.name or ""]
        if flag.name not in left_out and value != flag.default:
            for each in value if isinstance(value, list | tuple) else [value]:
                words += [flag.opts[0]] if each is True else [flag.opts[0], str(each)]
    return words


def _last(settings: "Settings") -> Path:
    """One for each working directory, so that relative paths keep their meaning."""
    return settings.home / "last-bisect" / f"{state.digest(Path.cwd())}.json"


def _resume_last(context: typer.Context, settings: "Settings") -> None:
    from lab.case.private import public_words

    last = state.read_json(_last(settings))
    if last is None or "arguments" not in last:
        raise InputError(
            "No bisect was started in this folder.", "Start one with --good and --bad."
        )
    progress.notice(f"Resuming lab bisect {shlex.join(public_words(last['arguments']))}")
    # Options that are given now come later, and so overrule the saved ones.
    given = [*_flags(context), "--resume"]
    given += ["--json"] * context.params["as_json"] + ["--dry-run"] * context.params["dry_run"]
    with context.command.make_context("bisect", [*last["arguments"], *given]) as again:
        context.command.invoke(again)
