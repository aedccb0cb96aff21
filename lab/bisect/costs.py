"""Estimate how long runs and builds take on this machine, from the timings measured so far."""

from dataclasses import replace
from statistics import median

from lab.bisect.runner import Runner
from lab.bisect.search.line import Costs
from lab.build.inventory import Includes
from lab.build.timing import estimate_build_time

# This is the assumed duration of a run until one has been timed.
_DEFAULT_RUN_SECONDS = 5.0


def estimate_costs(runner: Runner) -> Costs:
    """Return the expected run and build times for a bisect, and which refs are already built."""
    runs, space = runner.saved(), runner.space
    # The first run of a probe also installs its source tree or wheel, even if nothing is built.
    first_runs = {(run.ref, run.library): run for run in reversed(runs)}.values()
    without_builds = [
        r.run_seconds + r.prepare_seconds for r in first_runs if r.build in ("wheel", "reused")
    ]
    run = median(
        without_builds or [run.run_seconds for run in runs if run.outcome] or [_DEFAULT_RUN_SECONDS]
    )
    run = max(run, 0.01)
    profile = runner.profile
    if not (profile and space.repository):
        return Costs(run)
    time = estimate_build_time(
        space.settings.home, space.repository, space.bad, profile, space.capacity
    )
    built = built_refs(runner) | {run.library or run.ref for run in runs}
    return Costs(run, time.least, time.full - time.least, frozenset(built), space.depths)


def include_graph(runner: Runner) -> Includes | None:
    """Return the C++ include graph from an earlier local build of the bisected repository.

    Return None if there is no such build, or if the bisect compiles nothing.
    """
    spec = runner.spec(runner.space.bad)
    if not (runner.profile and spec and spec.recipe):
        return None
    recipes = (replace(spec.recipe, profile=profile) for profile in ("quick", "release"))
    return next(filter(None, map(runner.space.inventory.includes, recipes)), None)


def built_refs(runner: Runner) -> set[str]:
    """Return the refs that already have a usable build, locally or in the shared archive.

    Planning every ref would take minutes, so a ref that is not planned yet is assumed to have the
    same build recipe as the good or bad end. When the whole range shares one environment, that is
    true unless the ref's own tree has extra requirements.
    """
    space, inventory = runner.space, runner.space.inventory
    end_recipes = [
        recipe for end in (space.good, space.bad) if end for recipe in runner.recipes(end)
    ]
    existing, planned = inventory.fingerprints(end_recipes), runner.planned_refs()
    return {
        ref
        for ref, fingerprint in space.fingerprints.items()
        if (
            any(inventory.find(recipe, fingerprint) for recipe in runner.recipes(ref))
            if ref in planned
            else fingerprint in existing
        )
    }
