"""Turn a folder of failing models or scripts into one small case, or one issue, for each bug."""

import re
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from lab import progress, state
from lab.case.load import load_case
from lab.case.lookup import load_target
from lab.case.model import Case
from lab.errors import InputError, NoAnswer
from lab.export.folder import export_case
from lab.folders import require_new
from lab.project.releases import all_wheels
from lab.reduce.driver import reduce_case
from lab.report.markdown import code, table
from lab.result import Result
from lab.settings import Settings
from lab.text import counted, listed
from lab.trial import Trial, batch
from lab.trial.batch import Item

INDEX = "index.md"


@dataclass
class Bug:
    """One distinct failure among the targets of a folder."""

    cause: str
    targets: list[str]  # the names of those that it explains
    folder: Path
    releases: dict[str, str] = field(default_factory=dict)  # the reduced case's verdict on each
    problem: str | None = None  # why it has no folder, if it has none


@dataclass(frozen=True)
class BugFolder:
    """A new folder that gets a subfolder for each bug, and an index of them."""

    folder: Path
    settings: Settings
    trial_of: Callable[[Case], Trial]
    export: bool = False  # write an issue for each, beside its reduced case
    docker: bool = False

    def fill(self, paths: Sequence[Path]) -> tuple[list[Bug], list[Item]]:
        """Run the targets, and write the folder. Return the bugs, and every target's result."""
        require_new(self.folder)
        items = batch.run_targets(self.settings, paths, self.trial_of)
        if not (groups := batch.group_by_cause(items)):
            raise NoAnswer(
                f"None of the {len(items)} targets fails: {batch.tally(items)}.",
                "Choose a TVM on which some do with --tvm. `lab run` shows each verdict.",
            )
        bugs: list[Bug] = []
        for number, group in enumerate(groups, 1):
            name = f"{number:02}-{_slug(group[0])}"
            bugs.append(Bug(group[0].cause or "", [x.name for x in group], self.folder / name))
            progress.notice(f"Bug {number} of {len(groups)}: {bugs[-1].cause}")
            self._write(bugs[-1], group)
            state.write_atomic(self.folder / INDEX, _index(bugs, items))
        return bugs, items

    def _write(self, bug: Bug, group: Sequence[Item]) -> None:
        """Reduce the group's smallest target, try the result on each release, and export it."""
        smallest = min((load_target(item.path) for item in group), key=lambda case: case.size)
        trial = self.trial_of(smallest)
        self.folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=self.folder) as scratch:
            reduced = Path(scratch, bug.folder.name) if self.export else bug.folder
            try:
                reduce_case(trial, self.settings, reduced)
                own = _with_private_values(load_case(reduced), trial.case)
                bug.releases = self._on_releases(reduced, own)
                if self.export:
                    export_case(Trial(own), self.settings, bug.folder, self.docker)
                    reduced.rename(bug.folder / "reduced")
            except (InputError, NoAnswer) as error:  # One flaky failure does not stop the others.
                bug.problem = error.message

    def _on_releases(self, path: Path, case: Case) -> dict[str, str]:
        names = [str(wheel.version) for wheel in all_wheels(self.settings) if wheel.is_final]
        columns = [lambda _, name=name: Trial(case, name) for name in names]
        ran = batch.run_columns(self.settings, [path], columns)
        return {name: column[0].state for name, column in zip(names, ran, strict=True)}


def _with_private_values(reduced: Case, original: Case) -> Case:
    """A reduced case names its private variables, and the original still has their values."""
    env = reduced.spec.env | {name: original.spec.env[name] for name in original.private_env}
    return replace(reduced, spec=reduced.spec.replace(env=env), private_env=original.private_env)


def _slug(item: Item) -> str:
    operator = item.answer.operator if isinstance(item.answer, Result) else None
    return re.sub(r"[^a-z0-9]+", "-", (operator or Path(item.name).stem).lower())[:40].strip("-")


def _index(bugs: Sequence[Bug], items: Sequence[Item]) -> str:
    releases = list(dict.fromkeys(name for bug in bugs for name in bug.releases))
    rows = [
        [
            code(bug.problem) if bug.problem else f"[{bug.folder.name}]({bug.folder.name}/)",
            code(bug.cause),
            str(len(bug.targets)),
            *(bug.releases.get(name, "") for name in releases),
            listed(list(map(code, bug.targets)), 5, ", "),
        ]
        for bug in bugs
    ]
    return (
        f"# {counted(len(bugs), 'distinct bug')} in {counted(len(items), 'target')}\n\n"
        f"{batch.tally(items).capitalize()}. Under each release is the reduced case's verdict, "
        "where `reproduced` means that the bug is there.\n\n"
        f"{table(['Folder', 'Cause', 'Explains', *releases, 'Targets'], rows)}\n"
    )
