"""What a cold quick build costs beside g++ at -O2, and how well lab estimates the next builds.

    python -m benchmarks.quick_build [FILES [OTHER_LAB]]

Each side is a whole `lab run` in the local runtime. The CPU time is that of the whole machine, so
run nothing else. OTHER_LAB is the `lab` of another release, whose cold quick build is timed too.
"""

import os
import sys
import tempfile
from pathlib import Path

from benchmarks.costly_tree import CostlyRepo, header, install_tools, lab, unit, unit_path
from lab.build.cache import read_records
from lab.build.inventory import Inventory
from lab.build.timing import estimate_build_time
from lab.case.script import import_tvm_case
from lab.environment.source.options import SourceOptions
from lab.project.repository import Repository
from lab.runtime.choose import open_runtime
from lab.settings import load_settings
from lab.trial import Trial
from lab.trial.planning import draft_spec
from tests.support.tvm_repo import PYTHON_BUG


def cpu_seconds():
    user, nice, system = map(int, Path("/proc/stat").read_text().split()[1:4])
    return (user + nice + system) / os.sysconf("SC_CLK_TCK")


def estimated(settings, commit, paths):
    """The price that a bisect would put on this build."""
    repository = Repository(settings.home, settings.repo)
    recipe = draft_spec(
        Trial(import_tvm_case(), tvm=commit, source=SourceOptions("quick")), settings
    ).recipe
    capacity = open_runtime(settings, trusted=False).capacity()
    time = estimate_build_time(settings.home, repository, commit, "quick", capacity)
    share = Inventory(settings, repository).includes(recipe).share(paths)
    return time.least + share * (time.full - time.least)


def main(folder, files=48, other=None):
    files = int(files)
    script, repo = install_tools(folder, "local"), CostlyRepo(folder / "tvm", files)
    settings = load_settings(repo=str(repo.path), runtime="local")
    where = ("--repo", repo.path, "--runtime", "local")

    def build(profile, program=None):
        before = cpu_seconds()
        lab("run", script, *where, "--tvm", repo.head, "--profile", profile, program=program)
        return cpu_seconds() - before, read_records(settings.home)[-1]

    quick, record = build("quick")
    assert record.compiler == "clang", record
    if other:
        install_tools(folder, "local", other)
        theirs, _ = build("quick", other)
        print(f"{quick:.0f} CPU-s, and {theirs:.0f} for the other lab: {quick / theirs:.0%}")
    for name, change in (("a header", header(1)), ("one file", {unit_path(0): unit(0, 1)})):
        expected = estimated(settings, repo.commit(change), change)
        print(
            f"after a change of {name}: {expected:.1f} s estimated, {build('quick')[1].seconds} s"
        )
    # No quick build has this tree, so only the release build can answer for it.
    good = repo.commit(header(2))
    release, _ = build("release")
    print(f"{files} files: {quick:.0f} CPU-s quick, {release:.0f} at -O2, {quick / release:.1%}")
    answer = lab("bisect", script, *where, "--good", good, "--bad", repo.commit(PYTHON_BUG))
    print("the first step of a bisect after that `lab run`:", answer["steps"][0]["build"])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), *sys.argv[1:])
