"""Estimate how long a build will take on this machine."""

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

# CPU-seconds for clang to compile one file by itself, as measured on TVM's trees of 2021 and 2026.
_FIRST, _LAST = (2021, 1.5), (2026, 4.6)
# g++ at -O0 took 2.6 times as long on the same files, and at -O1 to -O3 about 4 times as long. In
# units of several files clang took a third as long, and some files cannot join a unit.
_SLOWDOWN = {"quick": 0.4, "debug": 3.0, "release": 4.0}
# Seconds to sync, configure, link and pack. These are guesses, not measured on TVM.
_OVERHEAD = {"quick": 20.0, "debug": 90.0, "release": 45.0}
_MAX_SAMPLES = 3  # the most earlier builds that an estimate is based on


@dataclass(frozen=True)
class BuildTime:
    """The estimated time of a build, in the worst case and in the best."""

    full: float  # seconds for a cold build, with no object files and an empty ccache
    least: float  # seconds, with nothing to compile


def estimate_build_time(
    home: Path, repository: Repository, commit: str, profile: Profile, capacity: Capacity | None
) -> BuildTime:
    """Estimate the time to build `commit`, calibrated by earlier builds on this machine."""
    jobs = jobs_for(capacity, profile) if capacity else os.cpu_count() or 1
    seconds = _reference_seconds(repository, commit, profile, jobs)
    speeds, overheads = [], []
    for record in _best_samples(home, repository, profile):
        timing = record.timing
        assert timing
        overheads.append(record.seconds - timing.seconds)
        if timing.share:
            expected = _reference_seconds(repository, record.commit, record.profile, timing.jobs)
            speeds.append(timing.seconds / timing.share / expected)
    least = max(median(overheads), 0.1) if overheads else _OVERHEAD[profile]
    return BuildTime(least + seconds * median(speeds or [1]), least)


def _reference_seconds(repository: Repository, commit: str, profile: str, jobs: int) -> float:
    """Estimate the compile time on the machine where this module's constants were measured."""
    files, date = _file_count_and_date(repository.mirror.git, commit)
    elapsed_fraction = (date.year + date.month / 12 - 0.5 - _FIRST[0]) / (_LAST[0] - _FIRST[0])
    per_file = _FIRST[1] + (_LAST[1] - _FIRST[1]) * min(max(elapsed_fraction, 0), 1)
    return files * per_file * _SLOWDOWN.get(profile, 1) / min(jobs, files)


@lru_cache(maxsize=64)
def _file_count_and_date(git: Git, commit: str) -> tuple[int, datetime]:
    """Return roughly how many files the commit compiles, and the commit's date."""
    paths = (entry.path for entry in read_tree(git, commit))
    sources = (p for p in paths if p.startswith(("src/", "nnvm/src/")) and p.endswith(".cc"))
    return max(1, sum("/contrib/" not in p for p in sources)), read_commit(git, commit).date


def _best_samples(home: Path, repository: Repository, profile: Profile) -> list[Record]:
    """Return the earlier builds of this repository that best predict a build time, newest first.

    Builds that compiled most of the tree are preferred, and then builds of this profile.
    """

    def rank(record: Record) -> tuple[bool, bool, bool]:
        share = record.timing.share if record.timing else 0
        return share >= 0.5, share > 0, record.profile == profile

    timed = (record for record in reversed(read_records(home)) if record.timing)
    found: list[Record] = []
    for record in sorted(timed, key=rank, reverse=True):
        if found and (len(found) == _MAX_SAMPLES or rank(record) != rank(found[0])):
            break
        if repository.mirror.git.commit_named(record.commit):
            found.append(record)
    return found
