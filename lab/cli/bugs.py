"""`lab reduce` and `lab export` on a folder of targets."""

from dataclasses import replace
from pathlib import Path

from lab.bugs import INDEX, BugFolder
from lab.case.lookup import locate
from lab.cli.output import print_document, say, say_table
from lab.cli.targets import is_one_target
from lab.cli.trials import TrialFactory
from lab.errors import NoAnswer
from lab.text import counted
from lab.trial import batch


def targets_in_folder(target: str, trials: TrialFactory) -> list[Path]:
    """Return the targets in a folder of them, or [] if `target` is one case, script or model."""
    paths = locate(target, trials.settings) if Path(target).is_dir() else []
    if not paths or is_one_target([target], paths):
        return []
    trials.check_targets(paths)
    return paths


def bug_folder(
    target: str,
    output: Path | None,
    trials: TrialFactory,
    tvm: str | None,
    repeat: int,
    ending: str,
) -> BugFolder:
    """Return the folder to fill, which is TARGET-ENDING unless `output` names it."""
    return BugFolder(
        output or Path(f"{Path(target).resolve().name}-{ending}"),
        trials.settings,
        lambda case: replace(trials.for_case(case, tvm), repeat=repeat),
    )


def fill_and_show(folder: BugFolder, paths: list[Path], as_json: bool) -> None:
    bugs, items = folder.fill(paths)
    if as_json:
        listed = [
            {
                "cause": bug.cause,
                "cases": bug.targets,
                "path": None if bug.problem else bug.folder,
                "releases": bug.releases,
                "problem": bug.problem,
            }
            for bug in bugs
        ]
        print_document(path=folder.folder, index=folder.folder / INDEX, bugs=listed)
        return
    releases = list(dict.fromkeys(name for bug in bugs for name in bug.releases))
    rows = [
        [
            bug.folder.name,
            str(len(bug.targets)),
            *(bug.releases.get(x, "-") for x in releases),
            bug.problem or bug.cause,
        ]
        for bug in bugs
    ]
    say_table([["folder", "explains", *releases, "cause"], *rows])
    say(f"\n{batch.tally(items)}: {counted(len(bugs), 'distinct bug')}.")
    say(f"The index is {folder.folder / INDEX}")
    if all(bug.problem for bug in bugs):
        raise NoAnswer("No failure could be reduced.", "If they are flaky, add --repeat.")
