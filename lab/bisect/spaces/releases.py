"""Provide TVM's release wheels as the versions to bisect."""

from dataclasses import replace

from lab.bisect.journal import Journal
from lab.bisect.request import Request
from lab.bisect.spaces.base import Space, tvm_trial_factory, versions_between
from lab.project import releases
from lab.project.repository import UPSTREAM
from lab.settings import Settings


def between_releases(request: Request, settings: Settings, journal: Journal) -> Space | None:
    """Return the TVM releases between the ends, or None if a given end has no wheel."""

    def resolve(text: str) -> str:
        wheel = releases.wheel_named(settings, text)
        return str(wheel.version) if wheel else ""

    def remembered(text: str) -> str:
        return str(journal.remember(f"wheel {text}", lambda: resolve(text)))

    bad, good = remembered(request.bad), request.good and remembered(request.good)
    if not bad or good == "":
        return None
    wheels = releases.all_wheels(settings)
    newest = max(wheel.uploaded for wheel in wheels if str(wheel.version) in (good, bad))
    known = [wheel.version for wheel in wheels if wheel.is_final or request.pre]
    trial = tvm_trial_factory(request.trial, settings, bad, newest)
    return replace(versions_between(known, good, bad, trial, settings), web=UPSTREAM)
