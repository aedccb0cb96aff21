"""The time to choose one probe among 15,000 commits.

python -m benchmarks.bisect_choice
"""

import random
import time

from lab.bisect.search.choose import choose
from lab.bisect.search.evidence import Evidence, Probe
from lab.bisect.search.graph import chain, path
from lab.bisect.search.line import Costs, Diff, SearchLine

COMMITS = 15_000


def main():
    rng = random.Random(0)
    refs = [f"{rng.getrandbits(160):040x}" for _ in range(COMMITS + 1)]
    kinds = [Diff(), Diff(python=1), Diff(native=1, rebuild=0.002), Diff(1, 1, 0.3)]
    changes = [rng.choice(kinds) for _ in range(COMMITS)]
    costs = Costs(5, 60, 1800, frozenset([refs[0], refs[-1], *rng.sample(refs, 20)]))
    evidence = Evidence()
    evidence.add(Probe(refs[0]), "passed")
    evidence.add(Probe(refs[-1]), "reproduced")
    for ref in rng.sample(refs, 20):
        evidence.add(Probe(ref, refs[-1]), rng.choice(["passed", "reproduced", "failed"]))

    for jobs in (1, 4):
        seconds = []
        for _ in range(5):
            started = time.perf_counter()
            # From the bare history, so that nothing is cached.
            line = SearchLine(path(chain(refs), refs[0], refs[-1]), changes)
            choose(line, (0, COMMITS), evidence, costs, jobs=jobs)
            seconds.append(time.perf_counter() - started)
        print(f"{COMMITS} commits, --jobs {jobs}: slowest of 5 choices {max(seconds):.3f} s")


if __name__ == "__main__":
    main()
