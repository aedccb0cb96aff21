"""What runs and builds cost on this machine, from what has been measured so far."""

from statistics import median

from lab.bisect.runner import Runner
from lab.bisect.search.line import Costs
from lab.build.cache import read_records

# Until something is measured: TVM's own CI builds in 30 minutes cold, and in 1 to 2 warm.
_RUN_SECONDS, _FULL_SECONDS, _LINK_SHARE = 5.0, 1800.0, 1 / 30


def costs_of(runner: Runner) -> Costs:
    runs, profile = runner.saved(), runner.conditions.profile
    # The first run of a probe also installs its tree or its wheel, whether it builds or not.
    firsts = {(run.ref, run.library): run for run in reversed(runs)}.values()
    plain = [r.run_seconds + r.prepare_seconds for r in firsts if r.build in ("wheel", "reused")]
    run = median(plain or [run.run_seconds for run in runs if run.outcome] or [_RUN_SECONDS])
    run = max(run, 0.01)
    if not profile:
        return Costs(run)

    records = [r for r in read_records(runner.space.settings.home) if r.profile == profile]
    fingerprints = {record.fingerprint for record in records}
    built = {ref for ref, own in runner.space.fingerprints.items() if own in fingerprints}
    built |= {run.library or run.ref for run in runs}
    # Only this repository's builds say how long it takes.
    known = runner.space.graph
    seconds = [r.seconds for r in records if r.commit in known and not r.error]
    full = max(seconds, default=_FULL_SECONDS)
    link = min(seconds) if len(seconds) > 1 else full * _LINK_SHARE
    return Costs(run, max(link, 0.1), full - link, frozenset(built))
