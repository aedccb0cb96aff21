"""Writes the exported folder: the issue, its attachment, and what Docker needs with no network."""

import os
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from lab import progress
from lab.case.model import Case
from lab.case.onnx import is_model
from lab.errors import NoAnswer
from lab.export.attachment import write_attachment
from lab.export.image import build_context
from lab.export.issue import Issue, requirements
from lab.export.regression import RegressionTest, add_test
from lab.export.standalone import first_wrong_operator, standalone
from lab.folders import new_folder, own_files, require_new, write_case
from lab.outcome.verdict import judge
from lab.report.bisect.model import BisectReport
from lab.report.bisect.saved import finished
from lab.result import Result
from lab.runtime.archive import write_files
from lab.runtime.protocol import Files
from lab.settings import Settings
from lab.trial import Trial, prepare, run_trial, set_up
from lab.trial.reruns import Failure, WarmContainer, warm_container

_ASK_SYSTEM = b"""\
import re
print(re.search(r'^PRETTY_NAME="?([^"\\n]*)', open("/etc/os-release").read(), re.M).group(1))
"""


@dataclass(frozen=True)
class Exported:
    folder: Path
    result: Result
    commands: list[str]
    size: int
    test: RegressionTest | None = None
    left_out: Sequence[str] = ()  # the case's files that are too large for the attachment


def export_case(trial: Trial, settings: Settings, folder: Path, docker: bool = True) -> Exported:
    """Run the case, so that the report tells what was seen, and write the folder."""
    require_new(folder)
    result = run_trial(trial, settings)
    seen = failure = _failure_of(result)
    prepared = prepare(set_up(trial, settings))
    variant = prepared.setup.variant
    case = prepared.setup.trial.case
    case = replace(case, files=own_files(case, variant))
    case.files.pop("report.txt", None)  # `lab import` keeps the report that it read.
    with progress.step("Running what the report will hold"), warm_container(prepared) as box:
        system = _system(box)
        if result.category == "wrong result" and not result.operator:
            result = result.replace(operator=first_wrong_operator(box))
        if is_model(case):
            case, failure = standalone(box, case, result) or (case, failure)
        case, test = add_test(box, case, failure.outcome, result.signature)
    with progress.step(f"Writing {folder}"), new_folder(folder) as staging:
        write_case(staging / "case", case)
        write_files(staging, {"requirements.txt": requirements(result).encode()})
        left_out = write_attachment(staging)
        bisects = _bisects(trial.case, result.variant, seen, settings)
        issue = Issue(result, failure, case, prepared.setup, system, test, left_out, bisects)
        write_files(staging, {"issue.md": issue.text().encode(errors="replace")})
        if docker:
            _write_shared(staging, build_context(prepared, case), settings.home / "downloads")
    gpus = " --gpus all" if prepared.gpus else ""
    commands = [
        f"docker build -t tvm-repro {shlex.quote(str(folder))}",
        f"docker run --rm --network none{gpus} tvm-repro",
    ]
    size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    return Exported(folder, result, commands * docker, size, test, left_out)


def _failure_of(result: Result) -> Failure:
    outcome = result.outcome
    # A file that it was not given, or a network, is nothing for TVM's maintainers.
    is_own = outcome and not (result.signature or outcome.missing_file or outcome.network)
    if outcome and (result.verdict == "reproduced" or (result.verdict == "failed" and is_own)):
        return Failure(outcome, result.output())
    raise NoAnswer(
        f"There is no failure to export: on TVM {result.ref}, the verdict of {result.case} is "
        f"{result.verdict}. {result.reason or ''}".strip(),
        "Choose a TVM on which it fails with --tvm, or name the failure with --match.",
    )


def _system(box: WarmContainer) -> str:
    """From inside, since another system may stand in for the base that the case names."""
    run = box.run("lab_system.py", {"lab_system.py": _ASK_SYSTEM})
    return "Linux" if run.ending.code else run.output.strip()


def _bisects(case: Case, variant: str, seen: Failure, settings: Settings) -> list[BisectReport]:
    """Those that found where this very failure came or went: the newest of each kind."""
    kinds: dict[tuple[str, str], BisectReport] = {}
    for report in finished(settings.home, case, variant):
        verdict = judge(seen.outcome, seen.output, report.signature).verdict
        if verdict == "reproduced" and report.status != "no-change":
            kinds.setdefault((report.axis, report.looking_for), report)
    return list(kinds.values())


def _write_shared(folder: Path, files: Files, downloads: Path) -> None:
    """Packages are hard links into lab's downloads where they can be, and then take no space."""
    for name, content in files.items():
        if isinstance(content, Path) and content.is_relative_to(downloads):
            with suppress(OSError):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                os.link(content, folder / name)
                continue
        write_files(folder, {name: content})
