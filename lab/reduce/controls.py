"""Where a case passes. A reduced case must pass there too, or it shows another bug."""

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
    """The same trial on each TVM that needs no compile, the likeliest to pass first."""
    setup = failing.setup
    if not _uses_tvm(failing):
        return
    trial = replace(setup.trial, variant=setup.variant.name, repeat=1)
    trials = [*_on_builds(trial, failing), *_on_wheels(trial, failing)]
    yield from filter(None, (_prepared_at_once(each, failing.settings) for each in trials))


def control_variants(failing: Prepared) -> Iterator[Prepared]:
    """The case's variants that are expected to pass, and that run or import its script."""
    setup, case = failing.setup, failing.setup.case
    stem = PurePosixPath(setup.variant.script).stem.encode()
    for name, variant in case.spec.variants.items():
        script = variant.script or case.spec.script
        uses_it = script == setup.variant.script or stem in case.read(script)
        if variant.expect == "passed" and uses_it and not variant.applies_from:
            tvm = variant.pins.tvm or setup.trial.tvm
            trial = replace(setup.trial, variant=name, tvm=tvm, repeat=1)
            yield from filter(None, [_prepared_at_once(trial, failing.settings)])


def _uses_tvm(failing: Prepared) -> bool:
    case = failing.setup.case
    sources = (decode_script(case.read(name), name) for name in case.files if name.endswith(".py"))
    modules = (module for source in sources for module in imports_of(source))
    return is_model(case) or any(module.startswith(("tvm", "topi", "vta")) for module in modules)


def _on_wheels(trial: Trial, failing: Prepared) -> list[Trial]:
    """The release with the case's fix, if it names one, and then the others from the newest."""
    fix = trial.case.spec.fix
    names = [str(wheel.version) for wheel in known_wheels(failing.settings)[::-1] if wheel.is_final]
    names.sort(key=lambda name: not (fix and fix.release == name))
    return [replace(trial, tvm=name, source=None) for name in names if name != failing.setup.ref]


def _on_builds(trial: Trial, failing: Prepared) -> list[Trial]:
    """The commits of the same repository that have been built here, the nearest in time first."""
    tree, settings = failing.spec.tvm, failing.settings
    if not isinstance(tree, Tree):
        return []
    repository = Repository(settings.home, tree.address, offline=True)
    own = repository.commit(tree.commit).date
    built = {
        record.commit: record.profile
        for record in read_records(settings.home)
        if not record.error
        and record.commit != tree.commit
        and repository.mirror.has(record.commit)
    }

    def distance(commit: str) -> datetime.timedelta:
        return abs(repository.commit(commit).date - own)

    # The farthest of them is the likeliest to lie beyond the bug's fix or its start.
    ordered = sorted(built, key=distance)
    return [
        replace(trial, tvm=commit, source=SourceOptions(built[commit], mounted=True))
        for commit in dict.fromkeys([*ordered[:_MOST_BUILDS], *ordered[-1:]])
    ]


def _prepared_at_once(trial: Trial, settings: Settings) -> Prepared | None:
    """None if it would need a compile, or cannot be had."""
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
