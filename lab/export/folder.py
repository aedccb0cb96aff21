"""Writes the exported folder. It holds every file that the build needs, so it needs no network."""

import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

from lab import progress, state
from lab.case.model import package_name
from lab.errors import NoAnswer
from lab.export.dockerfile import dockerfile, install_script
from lab.export.issue import issue_text
from lab.folders import new_folder, own_files, require_new
from lab.result import Result
from lab.runtime.protocol import Files, Limits
from lab.settings import Settings
from lab.trial import Prepared, Trial, prepare, run_trial, set_up
from lab.trial.harness import job_for


@dataclass(frozen=True)
class Exported:
    folder: Path
    result: Result
    commands: list[str]
    size: int


def export_case(trial: Trial, settings: Settings, folder: Path) -> Exported:
    """Run the case, so that the report tells what was seen, and write the folder."""
    require_new(folder)
    result = run_trial(trial, settings)
    _require_failure(result)
    prepared = prepare(set_up(trial, settings))
    with progress.step(f"Writing {folder}"), new_folder(folder) as staging:
        _write(staging, _files(prepared, result))
    gpus = " --gpus all" if prepared.gpus else ""
    commands = [
        f"docker build -t tvm-repro {shlex.quote(str(folder))}",
        f"docker run --rm --network none{gpus} tvm-repro",
    ]
    size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    return Exported(folder, result, commands, size)


def _require_failure(result: Result) -> None:
    if result.verdict == "reproduced" or (result.verdict == "failed" and not result.signature):
        return
    raise NoAnswer(
        f"There is no failure to export: on TVM {result.ref}, the verdict of {result.case} is "
        f"{result.verdict}. {result.reason or ''}".strip(),
        "Choose a TVM on which it fails with --tvm, or name the failure with --match.",
    )


def _files(prepared: Prepared, result: Result) -> Files:
    setup, case = prepared.setup, prepared.setup.trial.case
    script, names = setup.variant.script, own_files(case, setup.variant)
    base = prepared.base.pinned or setup.constraints.pins.base or setup.settings.base
    # The shell stays as process 1, where Python would ignore the signal that ends a crash.
    command = f'python {shlex.quote(f"./{script}")}\nexit "$?"\n'
    job = job_for(prepared.installed.layer, command, {}, Limits(), [x.uuid for x in prepared.gpus])
    report = issue_text(
        result,
        case.spec.title if case.path.is_dir() else str(result.outcome)[:120],
        base,
        case.read(script).decode("utf-8-sig", "replace"),
        [name for name in names if name not in (script, "report.txt")],
        set(map(package_name, setup.constraints.pins.packages)),
    )
    files: dict[str, Path | bytes] = {
        "Dockerfile": dockerfile(base, job).encode(),
        "environment/run.sh": job.command.encode(),
        "issue.md": report.encode(),
        **{f"case/{name}": case.files[name] for name in names},
    }
    for layer in job.layer.stack:
        inputs = {**layer.inputs(), "install.sh": install_script(layer).encode()}
        files |= {f"environment/{layer.name}/{name}": each for name, each in inputs.items()}
    return files


def _write(folder: Path, files: Files) -> None:
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, bytes):
            state.write_atomic(path, content)
        elif content.is_dir():
            shutil.copytree(content, path, symlinks=True, dirs_exist_ok=True)
        else:
            shutil.copy(content, path)
