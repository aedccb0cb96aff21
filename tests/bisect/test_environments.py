"""No innocent commit is named, however the environment moves within a range.

The history, the planning and the whole bisect are real. Only the solver and the run are not: a run
fails as a function of the commit and of one part of the spec that it is planned on.
"""

import datetime
import hashlib
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import hypothesis
import pytest
from hypothesis import strategies as st
from packaging.requirements import Requirement

from lab.bisect import runner
from lab.bisect.driver import bisect
from lab.bisect.request import Request
from lab.case.lock import Artifact, Lock
from lab.case.model import Case, CaseFile, Pins
from lab.outcome.model import Outcome
from lab.result import Result
from lab.runtime.protocol import Base
from lab.settings import Settings
from lab.trial import Trial, plan, planning
from lab.trial.publish import RawResult
from tests.support.tvm_repo import GitRepo

DAYS = ["2019-04-10", "2020-06-01", "2021-03-25", "2022-09-01", "2023-12-01", "2025-07-01"]
# What a commit may do besides nothing. Each moves the environment of the trees after it.
EVENTS = {
    "idle": {},
    "old numpy": {"python/tvm/_ffi/runtime_ctypes.py": "np.float_\n"},
    "new numpy": {"python/tvm/_ffi/runtime_ctypes.py": "np.float64\n"},
    "a package": {"python/tvm/auto_scheduler/model.py": "import xgboost\n"},
    "no package": {"python/tvm/auto_scheduler/model.py": "\n"},
    "a floor": {"pyproject.toml": '[project]\nrequires-python = ">=3.9"\n'},
}
PARTS = ["python", "numpy", "xgboost", "llvmdev", "gxx_impl_linux-64", "cmake"]


def artifact(name, version):
    digest = hashlib.sha256(f"{name} {version}".encode()).hexdigest()
    return Artifact(name=name, version=version, filename=name, sha256=digest)


def solve(settings, request, own):
    """Each package at the newest of a few versions that the request allows."""
    tools = [re.split(r"[<>=]+", f"{spec}=1")[:2] for spec in request.conda]
    bounds = [Requirement(spec) for spec in (*request.packages, *request.ceilings)]
    packages = []
    for name in sorted({"numpy", *(Requirement(spec).name for spec in request.packages)}):
        versions = ["2.0", "1.26", "1.19", "0.3.0", "0.2.0"]
        for bound in (bound for bound in bounds if bound.name == name):
            versions = list(bound.specifier.filter(versions)) or versions
        packages.append(artifact(name, versions[0]))
    toolchain = [artifact("python", request.python), *(artifact(*tool) for tool in tools)]
    return Lock(request=request, toolchain_specs=(), toolchain=toolchain, packages=packages)


@dataclass
class World:
    history: list  # of (day, event)
    pins: Pins
    # The commit that brings the failure, if any. Any other version of `part` than the one that
    # the `flips`-th commit has on its own turns the result round.
    culprit: int | None
    part: str | None
    flips: int
    has_good_end: bool

    def bisect(self, folder, patch):
        repo, commits = GitRepo(folder / "tvm"), []
        for at, (day, event) in enumerate(self.history):
            repo.set_day(str(datetime.date.fromisoformat(day) + datetime.timedelta(at)))
            standard = 11 if day < "2020" else 14 if day < "2022" else 17
            files = {"CMakeLists.txt": f"set(CMAKE_CXX_STANDARD {standard})\n", "docs/n": str(at)}
            files |= {"python/tvm/__init__.py": f"BUG = {self.has_bug(at)}\n", **EVENTS[event]}
            commits.append(repo.commit(files))
        settings = Settings(folder / "home", repo=str(repo.path))
        spec = CaseFile(title="A case", pins=self.pins)
        trial = Trial(Case("case", folder / "repro.py", spec, {"repro.py": b"import tvm\n"}))
        patch.setattr(planning, "lock_for", solve)
        patch.setattr(planning, "open_runtime", lambda *_: SimpleNamespace(base=Base))
        usual = plan(Trial(trial.case, tvm=commits[self.flips % len(commits)]), settings).spec.lock

        def run(planned):
            lock = planned.spec.lock
            moved = bool(self.part) and lock.version_of(self.part) != usual.version_of(self.part)
            fails = self.has_bug(commits.index(planned.setup.ref)) != moved
            outcome = Outcome(kind="exception", type="Error") if fails else Outcome(kind="ok")
            result = Result(case="case", variant="", ref="", verdict="passed", outcome=outcome)
            return RawResult(result.replace(spec=planned.spec.key))

        patch.setattr(runner.Runner, "_run_here", lambda own, probe, _: run(own.plan_of(probe)))
        good = commits[0] if self.has_good_end else None
        return commits, bisect(Request(trial, good, commits[-1], confidence=0.5), settings)[0]

    def has_bug(self, at):
        return self.culprit is not None and at >= self.culprit


worlds = st.builds(
    World,
    history=st.lists(
        st.tuples(st.sampled_from(DAYS), st.sampled_from(list(EVENTS))), min_size=3, max_size=6
    ).map(lambda history: sorted(history, key=lambda commit: commit[0])),
    pins=st.builds(
        Pins,
        python=st.sampled_from([None, "3.5", "3.7"]),
        llvm=st.sampled_from([None, "8"]),
        packages=st.sampled_from([("numpy",), ("numpy==1.19",), ("numpy>=2",)]),
    ),
    culprit=st.none() | st.integers(1, 5),
    part=st.sampled_from([*PARTS, None]),
    flips=st.sampled_from([0, 0, 0, 1, 2]),
    has_good_end=st.booleans(),
)


def outcome_in(world):
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        return world.bisect(Path(folder), patch)


@pytest.mark.parametrize("examples", [15, pytest.param(300, marks=pytest.mark.slow)])
def test_no_innocent_commit_is_named(examples):
    @hypothesis.settings(max_examples=examples, phases=[hypothesis.Phase.generate])
    @hypothesis.given(worlds)
    def check(world):
        commits, report = outcome_in(world)
        hypothesis.event(report.status)
        if report.status == "found":
            assert commits.index(report.after.commit) == world.culprit
        elif world.part is None and world.has_bug(len(commits) - 1):
            # Only a pair that is too far apart to share a toolchain may end as a range.
            assert [commits.index(report.after.commit)] == [world.culprit]
            years = [int(day[:4]) for day, _ in world.history[world.culprit - 1 :][:2]]
            assert "no environment serves both" in report.reason and years[1] - years[0] > 1

    check()


IDLE = [("2019-04-10", "idle"), ("2019-04-10", "idle"), ("2020-06-01", "idle")]


def test_a_pin_that_gives_way_between_the_last_pair_is_named_and_no_commit_is():
    _, report = outcome_in(World(IDLE, Pins(python="3.5"), None, "python", 0, False))
    assert report.status == "range"
    assert "Python (3.5 and 3.7)" in report.reason


def test_a_culprit_at_a_change_of_toolchain_is_named_once_both_have_run_on_one():
    commits, report = outcome_in(World(IDLE, Pins(), 2, None, 0, False))
    assert (report.status, report.after.commit) == ("found", commits[2])
    assert "LLVM (8 and 10)" in report.notes[0]


def test_a_pair_that_no_environment_serves_is_a_range():
    history = [("2019-04-10", "idle"), ("2025-07-01", "idle")]
    _, report = outcome_in(World(history, Pins(), 1, None, 0, True))
    assert report.status == "range"
    assert re.search("Python .* no environment serves both", report.reason)
