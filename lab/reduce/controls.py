"""Find candidate controls: other TVMs or variants on which the original case may pass.

A reduced case must still pass on a control. Otherwise it has started to show a different bug.
"""

import datetime
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePosixPath

from lab.build.cache import read_records
from lab.build.inventory import Inventory
from lab.case.onnx import is_model
from lab.environment.source.options import SourceOptions
from lab.environment.spec import Tree
from lab.errors import InputError, NetworkError, NoAnswer
from lab.project.releases import known_wheels
from lab.project.repository import Repository
from lab.python_source import decode_script, imports_of
from lab.settings import Settings
from lab.trial import Prepared, Trial, plan, prepare

_MOST_BUILDS = 6


def other_tvms(failing: Prepared) -> Iterator[Prepared]:
    """Yield the failing trial, prepared on each other TVM that needs no compiling.

    The TVMs most likely to pass come first.
    """
    setup = failing.setup
    if not _uses_tvm(failing):
        return
    trial = replace(setup.trial, variant=setup.variant.name, repeat=1)
    trials = [*_on_builds(trial, failing), *_on_wheels(trial, failing)]
    yield from filter(None, (_prepare_without_compiling(each, failing.settings) for each in trials))


def control_variants(failing: Prepared) -> Iterator[Prepared]:
    """Yield the case's variants that should pass and that run or import the failing script."""
    setup, case = failing.setup, failing.setup.case
    stem = PurePosixPath(setup.variant.script).stem.encode()
    for name, variant in case.spec.variants.items():
        script = variant.script or case.spec.script
        uses_it = script == setup.variant.script or stem in case.read(script)
        if variant.expect == "passed" and uses_it and not variant.applies_from:
            tvm = variant.pins.tvm or setup.trial.tvm
            trial = replace(setup.trial, variant=name, tvm=tvm, repeat=1)
            yield from filter(None, [_prepare_without_compiling(trial, failing.settings)])


def _uses_tvm(failing: Prepared) -> bool:
    case = failing.setup.case
    sources = (decode_script(case.read(name), name) for name in case.files if name.endswith(".py"))
    modules = (module for source in sources for module in imports_of(source))
    return is_model(case) or any(module.startswith(("tvm", "topi", "vta")) for module in modules)


def _on_wheels(trial: Trial, failing: Prepared) -> list[Trial]:
    """Return a trial for each other final release: the case's fix first, then newest first."""
    fix = trial.case.spec.fix
    names = [str(wheel.version) for wheel in known_wheels(failing.settings)[::-1] if wheel.is_final]
    names.sort(key=lambda name: not (fix and fix.release == name))
    return [replace(trial, tvm=name, source=None) for name in names if name != failing.setup.ref]


def _on_builds(trial: Trial, failing: Prepared) -> list[Trial]:
    """Return trials for other commits of the same repository that are already built locally.

    The commits nearest in time to the failing commit come first.
    """
    tree, settings = failing.spec.tvm, failing.settings
    if not isinstance(tree, Tree):
        return []
    repository = Repository(settings.home, tree.address, offline=True)
    failing_date = repository.commit(tree.commit).date
    built = {
        record.commit: record.profile
        for record in read_records(settings.home)
        if not record.error
        and record.commit != tree.commit
        and repository.mirror.has(record.commit)
    }

    def distance(commit: str) -> datetime.timedelta:
        return abs(repository.commit(commit).date - failing_date)

    # The farthest commit is included too, as the likeliest to predate the bug or to have its fix.
    ordered = sorted(built, key=distance)
    return [
        replace(trial, tvm=commit, source=SourceOptions(built[commit]))
        for commit in dict.fromkeys([*ordered[:_MOST_BUILDS], *ordered[-1:]])
    ]


def _prepare_without_compiling(trial: Trial, settings: Settings) -> Prepared | None:
    """Prepare the trial, or return None if its TVM needs compiling or is unavailable."""
    try:
        planned = plan(trial, settings)
        tree, recipe = planned.spec.tvm, planned.spec.recipe
        if isinstance(tree, Tree) and recipe:
            inventory = Inventory(settings, Repository(settings.home, tree.address, offline=True))
            if not inventory.find(recipe, tree.fingerprint.native):
                return None
        return prepare(planned, settings)
    except (InputError, NetworkError, NoAnswer):
        return None
