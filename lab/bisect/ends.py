"""From the ends that the user gave to the space between them, with all else held still."""

import datetime
from collections.abc import Callable, Iterable
from dataclasses import replace

from packaging.version import InvalidVersion, Version

from lab.bisect.commits import Commits
from lab.bisect.journal import Journal
from lab.bisect.request import Request
from lab.bisect.search.graph import merge_base
from lab.bisect.space import Versions
from lab.case.model import Pins
from lab.errors import InputError
from lab.project import releases
from lab.project.refs import Latest, Release, parse_ref
from lab.project.repository import Repository, address_for
from lab.settings import Settings
from lab.trial import Trial, set_up


def between_wheels(request: Request, settings: Settings, journal: Journal) -> Versions | None:
    """None unless every end that is given has a wheel."""

    def resolve(text: str) -> str:
        ref = parse_ref(text)
        if isinstance(ref, Latest):
            return str(releases.latest_wheel(settings).version)
        wheel = isinstance(ref, Release) and releases.find_wheel(settings, ref.version)
        return str(wheel.version) if wheel else ""

    bad = journal.hold(f"wheel {request.bad}", lambda _: resolve(request.bad))
    good = request.good and journal.hold(
        f"wheel {request.good}", lambda _: resolve(request.good or "")
    )
    if not bad or good == "":
        return None
    wheels = releases.all_wheels(settings)
    newest = max(wheel.uploaded for wheel in wheels if str(wheel.version) in (good, bad))
    template = _held_still(request.trial, settings, bad, newest)
    known = [wheel.version for wheel in wheels if wheel.is_final or request.pre]
    return versions_between(known, good, bad, lambda version: replace(template, tvm=version))


def between_commits(request: Request, settings: Settings, journal: Journal) -> Commits:
    address = address_for(settings.repo, *filter(None, (request.good, request.bad)))
    repository = Repository(settings.home, address, offline=settings.offline)

    def resolve(text: str) -> str:
        return journal.hold(text, lambda text: repository.resolve(text).hash)

    bad = resolve(request.bad)
    good = resolve(request.good) if request.good else None
    _check_distinct(good, bad)
    if repository.mirror.local:
        settings = replace(settings, repo=repository.mirror.address)
    newest = max(repository.commit(end).date for end in (good or bad, bad)).date()
    template = _held_still(request.trial, settings, bad, newest)
    commits = Commits(repository, good, bad, template, settings)
    if good and merge_base(commits.graph, good, bad) is None:
        raise InputError(
            f"{request.good} and {request.bad} share no history in {repository.mirror.name}.",
            "Give two commits of one project. If the clone is shallow, `git fetch --unshallow`.",
        )
    return commits


def versions_between(
    known: Iterable[Version], good: str | None, bad: str, trial: Callable[[str], Trial]
) -> Versions:
    ends = {version_of(end): end for end in (good, bad) if end}
    _check_distinct(good and ends[Version(good)], ends[Version(bad)])
    inner = {v: str(v) for v in known if v < max(ends) and (good is None or v > min(ends))}
    return Versions([name for _, name in sorted({**inner, **ends}.items())], good, bad, trial)


def version_of(text: str) -> Version:
    try:
        return Version(text)
    except InvalidVersion:
        advice = "Under --axis, --good and --bad are versions of the pin, and --tvm names the TVM."
        raise InputError(f"{text!r} is not a version.", advice) from None


def _check_distinct(good: str | None, bad: str) -> None:
    if good == bad:
        raise InputError(f"--good and --bad are both {bad}.", "Give two different ends.")


def _held_still(trial: Trial, settings: Settings, bad: str, newest: datetime.date) -> Trial:
    """One variant, that of the bad end, and one date for whatever the case leaves open."""
    setup = set_up(replace(trial, tvm=bad), settings)
    pins = trial.pins.overlaid(Pins(date=setup.constraints.pins.date or newest))
    return replace(trial, variant=setup.variant.name, pins=pins)
