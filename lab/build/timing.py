"""How long a build will take on this machine."""

import os
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from statistics import median

from lab.build.cache import Record, read_records
from lab.build.compile import jobs_for
from lab.build.recipe import Profile
from lab.history.commits import read_commit, read_tree
from lab.history.git import Git
from lab.project.repository import Repository
from lab.runtime.protocol import Capacity

# CPU-seconds for one file of a quick build, as measured on TVM's trees of 2021 and of 2026.
_FIRST, _LAST = (2021, 1.5), (2026, 4.6)
# g++ at -O0 took 2.6 times as long on the same files, and at -O1 to -O3 about 4 times as long.
_SLOWER = {"quick": 1.0, "debug": 3.0, "release": 4.0}
# To sync, configure, link and pack. Not measured on TVM.
_LEAST = {"quick": 20.0, "debug": 90.0, "release": 45.0}
_ENOUGH = 3  # timed builds


@dataclass(frozen=True)
class BuildTime:
    full: float  # seconds, with nothing in the tree or in ccache
    least: float  # seconds, with nothing to compile


def forecast(
    home: Path, repository: Repository, commit: str, profile: Profile, capacity: Capacity | None
) -> BuildTime:
    jobs = jobs_for(capacity, profile) if capacity else os.cpu_count() or 1
    seconds = _seconds(repository, commit, profile, jobs)
    speeds, rests = [], []
    for record in _most_telling(home, repository, profile):
        timing = record.timing
        assert timing
        rests.append(record.seconds - timing.seconds)
        if timing.share:
            expected = _seconds(repository, record.commit, record.profile, timing.jobs)
            speeds.append(timing.seconds / timing.share / expected)
    least = max(median(rests), 0.1) if rests else _LEAST[profile]
    return BuildTime(least + seconds * median(speeds or [1]), least)


def _seconds(repository: Repository, commit: str, profile: str, jobs: int) -> float:
    """What compiling would take on the machine that the constants come from."""
    files, date = _size(repository.mirror.git, commit)
    passed = (date.year + date.month / 12 - 0.5 - _FIRST[0]) / (_LAST[0] - _FIRST[0])
    each = _FIRST[1] + (_LAST[1] - _FIRST[1]) * min(max(passed, 0), 1)
    return files * each * _SLOWER.get(profile, 1) / min(jobs, files)


@lru_cache(maxsize=64)
def _size(git: Git, commit: str) -> tuple[int, datetime]:
    """The number of files that are compiled, roughly, and the date."""
    paths = (entry.path for entry in read_tree(git, commit))
    sources = (p for p in paths if p.startswith(("src/", "nnvm/src/")) and p.endswith(".cc"))
    return max(1, sum("/contrib/" not in p for p in sources)), read_commit(git, commit).date


def _most_telling(home: Path, repository: Repository, profile: Profile) -> list[Record]:
    """This repository's builds that compiled much, and of this profile, newest first."""

    def rank(record: Record) -> tuple[bool, bool, bool]:
        share = record.timing.share if record.timing else 0
        return share >= 0.5, share > 0, record.profile == profile

    timed = (record for record in reversed(read_records(home)) if record.timing)
    found: list[Record] = []
    for record in sorted(timed, key=rank, reverse=True):
        if found and (len(found) == _ENOUGH or rank(record) != rank(found[0])):
            break
        if repository.mirror.git.commit_named(record.commit):
            found.append(record)
    return found
