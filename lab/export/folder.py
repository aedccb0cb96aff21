"""Write the folder of `lab export`: the issue text, its attachment and an offline Docker build."""

import os
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from lab import progress
from lab.case.onnx import is_model
from lab.case.private import secrets_of, shareable
from lab.case.variants import variant_of
from lab.errors import NoAnswer, Skipped, Unbuildable
from lab.export.attachment import write_attachment
from lab.export.image import build_context, run_command, shareable_setup
from lab.export.issue import Failure, Issue, requirements
from lab.export.regression import RegressionTest, add_test
from lab.export.standalone import standalone_case
from lab.folders import default_folder, files_of_variant, new_folder, require_new, write_case
from lab.outcome.verdict import judge
from lab.report.bisect.model import BisectReport
from lab.report.bisect.saved import find_matching_reports
from lab.result import Result
from lab.runtime.protocol import Files
from lab.runtime.tar import write_files
from lab.settings import Settings, load_settings
from lab.trial import Plan, Prepared, Trial, prepare
from lab.trial.harness import Invocation
from lab.trial.publish import RawResult, hide_in_outcome, publish
from lab.trial.reruns import WarmContainer, warm_container
from lab.trial.running import result_without_run, run_prepared
from lab.trial.single import plan_or_skip

_PRINT_OS_NAME = b"""\
import re
print(re.search(r'^PRETTY_NAME="?([^"\\n]*)', open("/etc/os-release").read(), re.M).group(1))
"""


@dataclass(frozen=True)
class Exported:
    """The result of `export_case`: the new folder, and the run that its bug report describes."""

    folder: Path
    result: Result
    commands: list[str]
    size: int
    test: RegressionTest | None = None
    left_out: Sequence[str] = ()  # the case's files that are too large for the attachment


def export_case(
    trial: Trial,
    settings: Settings | None = None,
    folder: str | Path | None = None,
    docker: bool = True,
) -> Exported:
    """Run a failing case, and write a new folder with a bug report of what the run showed.

    The folder is NAME-export by default. With `docker` it also gets a Dockerfile and the packages
    to build it. The values of private environment variables appear nowhere in the folder.
    """
    settings = replace(settings or load_settings(), scheduler=None)
    folder = Path(folder or default_folder(trial.case, "export"))
    require_new(folder)
    prepared, raw = _run(trial.self_contained(), settings)
    result = publish(raw, trial.case, settings)
    failure, under_pytest = _failure_of(result), raw.under_pytest
    case = shareable(trial.case)
    variant = variant_of(case, result.variant)
    case = replace(case, files=files_of_variant(case, variant))
    case.files.pop("report.txt", None)  # `lab import` stores the original report in this file.
    with (
        progress.step("Checking the script and the test for the report"),
        warm_container(prepared) as container,
    ):
        system = _os_name(container)
        if is_model(case) and (found := standalone_case(container, case, result)):
            case, secrets = found[0], secrets_of(trial.case)
            failure = Failure(
                hide_in_outcome(found[1].outcome, secrets), secrets.hide(found[1].output)
            )
        case, test = add_test(container, case, failure.outcome, result.signature, under_pytest)
    with progress.step(f"Writing {folder}"), new_folder(folder) as staging:
        write_case(staging / "case", case)
        write_files(staging, {"requirements.txt": requirements(result).encode()})
        left_out = write_attachment(staging)
        setup = shareable_setup(prepared.setup, case)
        bisects = _matching_bisects(trial, raw, settings)
        issue = Issue(result, failure, setup, under_pytest, system, test, left_out, bisects)
        write_files(staging, {"issue.md": issue.text().encode(errors="replace")})
        if docker:
            context = build_context(prepared, case, under_pytest)
            _write_or_link(staging, context, settings.home / "downloads")
    commands = [
        f"docker build -t tvm-repro {shlex.quote(str(folder))}",
        run_command(prepared.setup, "tvm-repro", "--network", "none"),
    ]
    size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    return Exported(folder, result, commands * docker, size, test, left_out)


def _run(trial: Trial, settings: Settings) -> tuple[Prepared, RawResult]:
    """Prepare and run the trial. Raise NoAnswer if it is skipped or its TVM does not build."""
    planned = plan_or_skip(trial, settings)
    if not isinstance(planned, Plan):
        raise _nothing_to_export(planned)
    planned = replace(planned, locate_fault=True)
    try:
        prepared = prepare(planned, settings)
        return prepared, run_prepared(prepared)
    except (Skipped, Unbuildable) as stop:
        raise _nothing_to_export(result_without_run(planned.setup, stop)) from None


def _failure_of(result: Result) -> Failure:
    """Return the failure to report, or raise NoAnswer if the run showed none worth reporting."""
    outcome = result.outcome
    # A script that fails for lack of a file or of the network does not show a bug in TVM.
    is_reportable = outcome and not (result.signature or outcome.missing_file or outcome.network)
    if outcome and (
        result.verdict == "reproduced" or (result.verdict == "failed" and is_reportable)
    ):
        return Failure(outcome, result.output())
    raise _nothing_to_export(result)


def _nothing_to_export(result: Result) -> NoAnswer:
    return NoAnswer(
        f"There is no failure to export: on TVM {result.ref}, the verdict of {result.case} is "
        f"{result.verdict}. {result.reason or ''}".strip(),
        "Choose a TVM on which it fails with --tvm, or name the failure with --match.",
    )


def _os_name(container: WarmContainer) -> str:
    """Return the name of the operating system, read from inside the container.

    The case's base image cannot be trusted for this, since lab may have substituted another.
    """
    run = container.run(Invocation(["./lab_system.py"], {"lab_system.py": _PRINT_OS_NAME}))
    return "Linux" if run.ending.code else run.output.strip()


def _matching_bisects(trial: Trial, raw: RawResult, settings: Settings) -> list[BisectReport]:
    """Return the finished bisects that found where this failure was introduced or fixed.

    Only the newest is kept for each combination of axis and direction (regression or fix).
    """
    kinds: dict[tuple[str, str], BisectReport] = {}
    assert raw.result.outcome
    for report in find_matching_reports(settings.home, trial, raw.result.variant):
        verdict = judge(raw.result.outcome, raw.output, report.signature).verdict
        if verdict == "reproduced" and report.status != "no-change":
            kinds.setdefault((report.axis, report.looking_for), report)
    return list(kinds.values())


def _write_or_link(folder: Path, files: Files, downloads: Path) -> None:
    """Write `files` into `folder`, hard-linking packages from `downloads` to save space.

    A file is copied instead where the link fails.
    """
    for name, content in files.items():
        if isinstance(content, Path) and content.is_relative_to(downloads):
            with suppress(OSError):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                os.link(content, folder / name)
                continue
        write_files(folder, {name: content})
