"""Find the TVMs near a range of commits that run with no compile: wheels, and existing builds."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from lab import progress
from lab.bisect.costs import built_refs
from lab.bisect.runner import Runner
from lab.bisect.search.evidence import Probe
from lab.bisect.suspects.changes import MOST_COMMITS, renames
from lab.environment.overlay import Overlay
from lab.environment.spec import Tree
from lab.environment.wheel_source import (
    is_source_of_wheel,
    overlay_between,
    wheel_commits,
    wheel_with_natives_of,
)
from lab.errors import InputError, NetworkError, NoAnswer
from lab.history.patches import merge_change
from lab.project.layout import Role, role
from lab.project.repository import Repository
from lab.report.bisect.model import abbreviate
from lab.trial import Plan, Trial, plan

# Makes the trial that runs the case on the wheel of a version.
WheelTrial = Callable[[str], Trial]


@dataclass(frozen=True)
class Host:
    """A TVM that needs no compile, on which other commits' Python can be tried."""

    name: str
    commit: str  # the commit whose Python it has
    plan: Plan

    @property
    def is_wheel(self) -> bool:
        return not isinstance(self.plan.spec.tvm, Tree)

    def with_commit(self, repository: Repository, commit: str, undo: bool) -> tuple[Plan, bool]:
        """Return the plan with the commit's Python applied or undone, and if it merged cleanly."""
        git, parent = repository.mirror.git, repository.commit(commit).parents[0]
        old, new = (commit, parent) if undo else (parent, commit)
        changed = git("diff-tree", "-r", "-z", "--name-only", "--no-renames", old, new)
        moved_in_commit, moved_since = renames(git, old, new), renames(git, old, self.commit)
        edits: dict[str, bytes | None] = {}
        is_clean = True
        with git.blobs() as read:
            for path in changed.split("\0")[:-1]:
                if role(path) is not Role.PYTHON or path in moved_in_commit.values():
                    continue
                target, here = moved_in_commit.get(path, path), moved_since.get(path, path)
                before, after = read(f"{old}:{path}"), read(f"{new}:{target}")
                current = read(f"{self.commit}:{here}")
                if before is not None and after is not None and current is not None:
                    after, merged_cleanly = merge_change(current, before, after)
                    is_clean &= merged_cleanly
                edits |= {here: after} if target == path else {here: None, target: after}
        overlay = self.plan.spec.overlay or Overlay({})
        spec = replace(self.plan.spec, overlay=replace(overlay, edits={**overlay.edits, **edits}))
        return replace(self.plan, spec=spec), is_clean


def hosts_near(runner: Runner, end: str, wheel_trial: WheelTrial) -> Iterator[Host]:
    """Yield the hosts that are nearer to this end than to the other, the nearest first."""
    space, repository = runner.space, runner.space.repository
    assert repository and space.good, "only a range of commits has hosts"
    other = space.good if end == space.bad else space.bad

    def distance(commit: str, to: str) -> int:
        return int(repository.mirror.git("rev-list", "--count", f"{commit}...{to}"))

    def on_wheel(version: str, commit: str, overlay: Overlay | None = None) -> Iterator[Host]:
        trial = wheel_trial(version)
        try:
            planned = plan(replace(trial, case=space.fixed_case(trial.case)), space.settings)
        except (InputError, NoAnswer):
            return
        name = abbreviate(commit) if overlay else version
        yield Host(name, commit, replace(planned, spec=replace(planned.spec, overlay=overlay)))

    def on_build(commit: str) -> Iterator[Host]:
        planned = runner.plan_of(Probe(commit))
        if isinstance(planned, Plan) and runner.has_build(planned):
            yield Host(abbreviate(commit), commit, planned)

    releases = {release.commit: release for release in wheel_commits(space.settings, repository)}
    line = space.line()[:: -1 if end == space.bad else 1]
    built = built_refs(runner)
    nearest_built = [ref for ref in line[1:-1] if ref in built][:1]
    near = {commit: distance(commit, end) for commit in (*releases, *nearest_built)}
    try:
        if release := wheel_with_natives_of(space.settings, repository, end):
            overlay = overlay_between(repository, release, end)
            yield from on_wheel(str(release.wheel.version), end, overlay if overlay.edits else None)
        else:
            yield from on_build(end)
        for commit in sorted(near, key=near.__getitem__):
            if not 0 < near[commit] <= min(MOST_COMMITS, distance(commit, other)):
                continue
            if commit not in releases:
                yield from on_build(commit)
            elif is_source_of_wheel(space.settings, repository, releases[commit]):
                yield from on_wheel(str(releases[commit].wheel.version), commit)
    except NetworkError as error:
        progress.notice(f"Going on without the wheels. {error}")
        yield from on_build(end)
