"""Runs a case's variants with their own pins, and records a reproduction in `case.toml`."""

import datetime
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import tomlkit

from lab import progress, state
from lab.case.load import CASE_FILE, load_case
from lab.case.model import DEFAULT_VARIANT
from lab.case.variants import variant_names, variant_of
from lab.errors import LabError
from lab.result import Result
from lab.settings import Settings
from lab.text import decode, is_hash
from lab.trial import Trial, batch


def built_from_source() -> list[Path]:
    """Return the folders of the bundled cases that are pinned to a commit."""
    folders = sorted(path.parent for path in state.bundled("cases").glob(f"*/{CASE_FILE}"))
    return [folder for folder in folders if is_hash(load_case(folder).spec.pins.tvm or "")]


def confirm(settings: Settings, folder: Path) -> Iterator[batch.Item]:
    """Run each variant of a case and yield its item, updating `[confirmed]` if the case reproduces.

    Ports (variants with `applies_from`) are skipped, because they run on another TVM and so cannot
    confirm the report.
    """
    case = load_case(folder)
    for name in variant_names(case):
        if variant_of(case, name).is_port:
            continue
        (item,) = batch.run_targets(settings, [folder], partial(Trial, variant=name))
        yield item
        if isinstance(item.answer, LabError):
            return  # The other variants would hit the same error.
        if name == DEFAULT_VARIANT and item.answer.verdict == "reproduced":
            _write_confirmation(folder / CASE_FILE, item.answer)


def _write_confirmation(path: Path, result: Result) -> None:
    facts = result.environment
    assert facts is not None
    tools = {"Python": facts.python, "g++": facts.compiler, "LLVM": facts.llvm}
    versions = [f"{name} {version}" for name, version in tools.items() if version]
    document = tomlkit.parse(decode(path.read_bytes()))
    document["confirmed"] = {
        "tvm": result.ref,
        "date": datetime.datetime.now(datetime.UTC).date(),
        "where": ", ".join([facts.runtime, facts.gpu.name if facts.gpu else "CPU", *versions]),
    }
    try:
        state.write_atomic(path, tomlkit.dumps(document))
    except OSError as error:
        progress.notice(
            f"{result.case} reproduced, but {path} cannot be written: {error.strerror}."
        )
    else:
        progress.notice(f"Recorded in {path} that it reproduced.")
