"""Generated histories with a planted change, and what each of their commits would do."""

import random
from dataclasses import dataclass, field
from itertools import pairwise

from lab.bisect.search.find import find
from lab.bisect.search.line import Costs, Diff
from lab.bisect.search.narrow import Search


@dataclass
class History:
    """A history that answers probes. Sets of commits are bit masks."""

    rng: random.Random
    graph: dict = field(default_factory=dict)
    reach: dict = field(default_factory=dict)
    python: int = 0
    native: int = 0
    culprit: str = ""
    fix: bool = False
    old: str = "0"
    new: str = ""
    # Each is (the commit that breaks, the commit that mends, the state in between).
    stretches: list = field(default_factory=list)
    # On the far side of this commit from the bad end, the bug has another message.
    reworded: str | None = None
    rate: float = 1.0
    hints: str = "honest"
    asked: list = field(default_factory=list)
    built: set = field(default_factory=set)

    def commit(self, *parents, python=False, native=False):
        ref, bit = str(len(self.graph)), 1 << len(self.graph)
        self.graph[ref] = parents
        self.reach[ref] = bit
        for parent in parents:
            self.reach[ref] |= self.reach[parent]
        self.python |= bit * python
        self.native |= bit * native
        return ref

    def has(self, ref, commit):
        return bool(self.reach[ref] >> int(commit) & 1)

    def truth(self, ref):
        for start, end, state in self.stretches:
            if self.has(ref, start) and not self.has(ref, end):
                return state
        if self.has(ref, self.culprit) == self.fix:
            return "passed"
        if self.reworded and self.has(ref, self.reworded) == self.fix:
            return "failed"
        return "reproduced"

    def observe(self, ref):
        state = self.truth(ref)
        return "passed" if state == "reproduced" and self.rng.random() >= self.rate else state

    def run(self, probes):
        self.asked += probes
        self.built.update(probe.ref for probe in probes if not probe.library)
        return [self._hint(p) if p.library else self.observe(p.ref) for p in probes]

    def _hint(self, probe):
        if self.hints == "noise":
            return self.rng.choice(["passed", "reproduced", "failed"])
        state = self.observe(probe.ref if self.python >> int(self.culprit) & 1 else probe.library)
        if self.hints == "lies":
            return {"passed": "reproduced", "reproduced": "passed"}.get(state, state)
        return state

    def diffs(self, refs):
        masks = (self.reach[one] ^ self.reach[other] for one, other in pairwise(refs))
        return [
            Diff(
                bool(mask & self.python), bool(mask & self.native), 0.05 * bool(mask & self.native)
            )
            for mask in masks
        ]

    def costs(self):
        return Costs(run=5, link=60, compile=1800, built=frozenset(self.built))

    @property
    def ends(self):
        """The good end and the bad end."""
        return (self.new, self.old) if self.fix else (self.old, self.new)

    def search(self, **options):
        search = Search(self.run, self.diffs, self.costs, **options)
        return find(self.graph, *self.ends, search), search.evidence

    def can_be_named(self):
        pair = [self.culprit, *self.graph[self.culprit]]
        return all(self.truth(ref) in ("passed", "reproduced") for ref in pair)


def linear(length, culprit, **fields):
    """Commits 0 to `length`, each of which changes native code."""
    history = History(random.Random(0), culprit=str(culprit), **fields)
    history.new = history.commit()
    for _ in range(length):
        history.new = history.commit(history.new, native=True)
    return history


def generate(seed, flaky=False):
    """Up to about 300 commits, with merges, other failures, broken builds and new wordings."""
    rng = random.Random(seed)
    history = History(rng, fix=rng.random() < 0.3, hints=rng.choice(["honest", "noise", "lies"]))
    history.rate = rng.uniform(0.1, 0.9) if flaky else 1.0
    _grow(history, rng.choice([5, 20, 60, 150]), merges=rng.choice([0, 0.03, 0.1]))
    live = [ref for ref in history.graph if (history.python | history.native) >> int(ref) & 1]
    history.culprit = rng.choice(live)

    for _ in range(rng.choice([0, 1, 1, 2, 3])):
        start = rng.choice(live)
        later = [ref for ref in live if ref != start and history.has(ref, start)]
        if later:
            end = rng.choice(later[: rng.choice([1, 5, 40])])
            history.stretches.append((start, end, rng.choice(["failed", "unbuildable"])))
    if rng.random() < 0.2:
        if history.fix:
            with_bug = [ref for ref in live if history.has(history.culprit, ref)]
        else:
            with_bug = [ref for ref in live if history.has(ref, history.culprit)]
        with_bug.remove(history.culprit)
        history.reworded = rng.choice(with_bug) if with_bug else None
    return history


def _grow(history, length, merges):
    rng = history.rng

    def ordinary(parent):
        # TVM's own shares: a quarter inert, a quarter Python only, and half native.
        kind = rng.choices(["inert", "python", "native", "both"], [23, 29, 28, 20])[0]
        return history.commit(
            parent, python=kind in ("python", "both"), native=kind in ("native", "both")
        )

    main = [history.commit()]
    for _ in range(length):
        if rng.random() >= merges:
            main.append(ordinary(main[-1]))
            continue
        tip = rng.choice(main[-10:])
        for _ in range(rng.randint(1, 12)):
            catch_up = rng.random() < 0.1 and not history.has(tip, main[-1])
            tip = history.commit(tip, main[-1]) if catch_up and tip not in main else ordinary(tip)
        # Now and then the first-parent line follows the branch, as TVM's did with `unity`.
        parents = (tip, main[-1]) if rng.random() < 0.15 else (main[-1], tip)
        # A merge that changes code itself stands for two branches that are only wrong together.
        main.append(history.commit(*parents, native=rng.random() < 0.3))
    history.new = history.commit(main[-1], python=True)
