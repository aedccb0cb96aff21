"""Builds and their cost: lab's search against midpoint bisection on TVM's history. A simulation.

    python -m benchmarks.bisect_cost tvm-history.txt.xz [--samples 120]

The file is made in a clone of github.com/apache/tvm:

    git log --first-parent --name-only --format='commit %H %cI' | xz >tvm-history.txt.xz

The model, the same for both sides:
  The library has 600 object files of 3 s each, so a cold build takes 30 minutes. Any build also
  takes 60 s to configure and link. A run takes 5 s. ccache starts empty and forgets nothing.
  A source file feeds 1 object, and a header the share that was measured for its folder in TVM.
  Both sides use one build profile.
  Midpoint bisection does not run the ends, and does not build when no native file differs from its
  last checkout. lab pays for the bad end and for every repeated run. There are no wheels.
  The culprit is any commit that changes something that runs, with equal chance.

The hints:
  none        only fingerprints and the choice by cost.
  as in TVM   one commit's Python loads on the library of another up to 10 to 40 commits away: on
              the real tree it did not, within 43. There it answers rightly 9 times in 10.
              The frames name 5 files, one of them the culprit's half the time. Coverage
              has 15% of the Python files, and the culprit's 9 times in 10.
  any reach   the same, if Python loaded on any library. TVM's does not.
  misleading  every hint points, without fail, at one innocent commit.
"""

import argparse
import lzma
import random
from collections import defaultdict
from functools import cache, reduce
from operator import or_
from statistics import mean

from lab.bisect.search.find import find
from lab.bisect.search.graph import chain
from lab.bisect.search.line import Costs
from lab.bisect.search.narrow import Search
from lab.bisect.spaces.diffs import ScriptFiles, diff_of, short
from lab.project.layout import Role, recompile_fraction, role

OBJECTS, OBJECT_SECONDS, LINK_SECONDS, RUN_SECONDS = 600, 3, 60, 5
ALL_OBJECTS = (1 << OBJECTS) - 1
HINTS = ("none", "as in TVM", "any reach", "misleading")


def read_history(file):
    """The paths of each commit since 2019, oldest first."""
    commits = []
    with lzma.open(file, "rt") as lines:
        for line in map(str.strip, lines):
            if line.startswith("commit "):
                if line.split()[2] < "2019":
                    break
                commits.append([])
            elif line:
                commits[-1].append(line)
    return commits[::-1]


@cache
def objects_fed_by(path):
    count = max(1, round(OBJECTS * recompile_fraction(path)))
    return sum(1 << index for index in random.Random(path).sample(range(OBJECTS), count))


def having(paths, kind):
    return [path for path in paths if role(path) is kind]


class Machine:
    """Builds commits 0 to n with ccache, and keeps the bill."""

    def __init__(self, commits):
        self.dirty = [
            reduce(or_, map(objects_fed_by, having(paths, Role.NATIVE)), 0) for paths in commits
        ]
        self.built, self.builds, self.runs, self.seconds = [], 0, 0, 0

    def differing(self, one, other):
        return reduce(or_, self.dirty[min(one, other) + 1 : max(one, other) + 1], 0)

    def run(self, library, reusable):
        if all(self.differing(library, other) for other in reusable):
            missing = ALL_OBJECTS
            for other in self.built:
                missing &= self.differing(library, other)
            self.builds += 1
            self.seconds += LINK_SECONDS + OBJECT_SECONDS * missing.bit_count()
        self.built.append(library)
        self.runs += 1
        self.seconds += RUN_SECONDS


def midpoint(commits, culprit):
    machine = Machine(commits)
    low, high = 0, len(commits) - 1
    while high - low > 1:
        middle = (low + high) // 2
        machine.run(middle, machine.built[-1:])
        low, high = (low, middle) if middle >= culprit else (middle, high)
    return machine


class Replay:
    """Answers the real search from the model."""

    def __init__(self, commits, culprit, decoy, hints, rng):
        self.machine, self.culprit, self.rng = Machine(commits), culprit, rng
        self.accuracy = 1.0 if hints == "misleading" else 0.9
        self.reach = rng.randint(10, 40) if hints == "as in TVM" else len(commits)
        self.pointed_at = decoy if hints == "misleading" else culprit
        file = rng.choice(live(commits[self.pointed_at]))
        self.python_side = role(file) is Role.PYTHON
        suspects = ScriptFiles() if hints == "none" else self.suspects(commits, file)
        self.known = [diff_of(paths, suspects) for paths in commits[1:]]

    def suspects(self, commits, file):
        files = [path for paths in commits for path in live(paths)]
        frames = self.rng.sample(files, 5)
        if self.accuracy == 1 or self.rng.random() < 0.5:
            frames[0] = file
        python = sorted(set(having(files, Role.PYTHON)) - {file})
        called = [path for path in python if self.rng.random() < 0.15]
        called += [file] * (self.rng.random() < self.accuracy)
        return ScriptFiles(frozenset(map(short, frames)), frozenset(map(short, called)))

    def run(self, probes):
        return [
            "unbuildable" if bad is None else ("passed", "reproduced")[bad]
            for bad in map(self.is_bad, probes)
        ]

    def is_bad(self, probe):
        package, library = int(probe.ref), int(probe.library or probe.ref)
        self.machine.run(library, set(self.machine.built))
        if probe.library is None:
            return package >= self.culprit
        if abs(package - library) > self.reach:
            return None
        bad = (package if self.python_side else library) >= self.pointed_at
        return bad == (self.rng.random() < self.accuracy)

    def diffs(self, refs):
        return self.known

    def costs(self):
        built = frozenset(map(str, self.machine.built))
        return Costs(RUN_SECONDS, LINK_SECONDS, OBJECTS * OBJECT_SECONDS, built)


def live(paths):
    return [path for path in paths if role(path) is not Role.INERT]


def lab_search(commits, culprit, decoy, hints, rng):
    replay = Replay(commits, culprit, decoy, hints, rng)
    refs = [str(index) for index in range(len(commits))]
    search = Search(replay.run, replay.diffs, replay.costs, hints=hints != "none")
    answer = find(chain(refs), refs[0], refs[-1], search)
    assert (answer.status, answer.bad) == ("found", str(culprit)), answer
    return replay.machine


def compare(history, length, samples):
    bills = defaultdict(lambda: defaultdict(list))
    for sample in range(samples):
        rng = random.Random(sample)
        start = rng.randrange(len(history) - length)
        commits = history[start : start + length + 1]
        culprit, decoy = rng.sample([i for i in range(1, length + 1) if live(commits[i])], 2)
        machines = {"midpoint": midpoint(commits, culprit)}
        for hints in HINTS:
            machines[f"lab, hints {hints}"] = lab_search(commits, culprit, decoy, hints, rng)
        kind = "native" if having(commits[culprit], Role.NATIVE) else "Python"
        for name, machine in machines.items():
            bills[kind][name].append(machine)
            bills["all"][name].append(machine)
    for kind in ("Python", "native", "all"):
        show(f"{length} commits, {kind} culprits", bills[kind])


def show(title, bills):
    print(f"\nSIMULATION: {title} (mean of {len(bills['midpoint'])})")
    print(f"{'':24}{'builds':>8}{'fewer':>8}{'minutes':>9}{'of midpoint':>13}{'runs':>7}")
    means = {
        name: [mean(getattr(m, what) for m in machines) for what in ("builds", "seconds", "runs")]
        for name, machines in bills.items()
    }
    for name, (builds, seconds, runs) in means.items():
        fewer, share = means["midpoint"][0] / builds, seconds / means["midpoint"][1]
        print(f"{name:24}{builds:8.1f}{fewer:7.1f}x{seconds / 60:9.0f}{share:13.0%}{runs:7.0f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("history")
    parser.add_argument("--samples", type=int, default=120)
    options = parser.parse_args()
    history = read_history(options.history)
    for length in (100, 1000):
        compare(history, length, options.samples)


if __name__ == "__main__":
    main()
