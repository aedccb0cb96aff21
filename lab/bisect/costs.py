"""What runs and builds cost on this machine, from what has been measured so far."""

from dataclasses import replace
from statistics import median

from lab.bisect.runner import Runner
from lab.bisect.search.line import Costs
from lab.build.inventory import Includes
from lab.build.timing import forecast

_RUN_SECONDS = 5.0  # until a run has been timed


def costs_of(runner: Runner) -> Costs:
    runs, space = runner.saved(), runner.space
    # The first run of a probe also installs its tree or its wheel, whether it builds or not.
    firsts = {(run.ref, run.library): run for run in reversed(runs)}.values()
    plain = [r.run_seconds + r.prepare_seconds for r in firsts if r.build in ("wheel", "reused")]
    run = median(plain or [run.run_seconds for run in runs if run.outcome] or [_RUN_SECONDS])
    run = max(run, 0.01)
    profile = runner.profile
    if not (profile and space.repository):
        return Costs(run)
    time = forecast(space.settings.home, space.repository, space.bad, profile, space.capacity)
    built = _built(runner) | {run.library or run.ref for run in runs}
    return Costs(run, time.least, time.full - time.least, frozenset(built), space.depths)


def includes_of(runner: Runner) -> Includes | None:
    """The include graph of a tree of this repository, once one has been compiled here."""
    spec = runner.spec(runner.space.bad)
    if not (runner.profile and spec and spec.recipe):
        return None
    recipes = (replace(spec.recipe, profile=profile) for profile in ("quick", "release"))
    return next(filter(None, map(runner.space.inventory.includes, recipes)), None)


def _built(runner: Runner) -> set[str]:
    """The refs with a build that can answer, here or in the archive.

    To plan every ref would take minutes, so one that is not planned yet is taken to have the recipe
    of an end. Under a held spec it does, unless its own tree asks for more.
    """
    space, inventory = runner.space, runner.space.inventory
    ends = [recipe for end in (space.good, space.bad) if end for recipe in runner.recipes(end)]
    existing, planned = inventory.fingerprints(ends), runner.planned_refs()
    return {
        ref
        for ref, own in space.fingerprints.items()
        if (
            any(inventory.find(recipe, own) for recipe in runner.recipes(ref))
            if ref in planned
            else own in existing
        )
    }
