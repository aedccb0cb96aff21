"""The TVM of a case and its date, from what the report names or else from its traceback."""

import datetime
from dataclasses import replace

from packaging.version import InvalidVersion, Version

from lab.errors import LabError
from lab.intake import placing
from lab.intake.draft import Draft
from lab.intake.facts.versions.stated import IN_PASSING
from lab.intake.remote import Sites
from lab.intake.report import Found, Report
from lab.intake.sources.sites import github
from lab.project import releases
from lab.project.repository import Repository, address_for
from lab.settings import Settings

Stated = dict[str, Found[str]]

_MANY = "many commits go by that name"
_OF_THE_COMMIT = "the report has no date; this is its commit's"


def add_tvm(
    draft: Draft, report: Report, stated: Stated, uses_relax: bool, settings: Settings, sites: Sites
) -> None:
    commit, version, date = stated.get("commit"), stated.get("tvm"), report.date
    # A version that the report lists outweighs a hash that it only mentions.
    if commit and commit.doubt == IN_PASSING and version and not version.doubt:
        commit = None
    pin: Found[str] | None
    if commit and (release := releases.release_of(commit.value)):
        pin = replace(commit, value=release)
    elif commit:
        known = _look_up(commit.value, settings, sites, draft)
        pin = replace(commit, value=known[0]) if known else commit
        date = date or (Found(known[1], commit.line, _OF_THE_COMMIT) if known else None)
    else:
        named = _from_version(version) if version else None
        if named is None and (branch := stated.get("branch")):
            named = replace(branch, doubt=_MANY)
        pin = _placed(draft, report, named, uses_relax, settings) or named
        if draft.span and not date:
            date = Found(draft.span.value.last_date, draft.span.line, _OF_THE_COMMIT)
    if pin is None and date:
        doubt = "the report names no TVM; this is main on its day"
        pin = Found(date.value.isoformat(), date.line, doubt)
    if pin:
        draft.pins["tvm"] = pin
    else:
        draft.missing["tvm"] = 'Set tvm = "COMMIT" or a release under [pins], or run with --tvm.'
    if date:
        draft.pins["date"] = Found(date.value.isoformat(), date.line, date.doubt)
    else:
        draft.missing["date"] = (
            "Packages will be those of the TVM under test. For the report's own day, "
            "set date = YYYY-MM-DD under [pins]."
        )


def _from_version(stated: Found[str]) -> Found[str]:
    try:
        version = Version(stated.value)
    except InvalidVersion:
        return replace(stated, doubt="no release of TVM is spelled like this")
    if version.is_devrelease:
        name = f"{version.major}.{version.minor}.dev{version.dev}"
        doubt = _MANY if (version.dev or 0) < 2 else None
    else:
        suffix = str(version).removeprefix(version.base_version)
        name = ".".join(map(str, (*version.release, 0)[:3])) + suffix
        # Main calls itself 0.N.dev0 for months, and people shorten that to 0.N.
        doubt = f"{stated.value} may be any commit near it" if len(version.release) < 3 else None
    return Found(name, stated.line, stated.doubt or doubt)


def _look_up(
    commit: str, settings: Settings, sites: Sites, draft: Draft
) -> tuple[str, datetime.date] | None:
    """Ask what is on disk, then GitHub: one request is cheaper than cloning TVM."""
    try:
        found = Repository(settings.home, address_for(settings.repo), offline=True).resolve(commit)
        return found.hash, found.date.date()
    except LabError:
        if settings.offline or settings.repo:
            return None
    try:
        return github.find_commit(commit, settings, sites)
    except LabError as error:
        draft.warnings.append(f"The commit could not be checked. {error.message}")
        return None


def _placed(
    draft: Draft, report: Report, named: Found[str] | None, uses_relax: bool, settings: Settings
) -> Found[str] | None:
    frames = placing.traceback_of(report)
    wheels = {str(wheel.version) for wheel in releases.known_wheels(settings)}
    if not frames or (named and named.value in wheels):
        return None
    # Cloning TVM takes minutes, which only a report with nothing else to go by is worth.
    may_fetch = not settings.offline and bool(settings.repo or not (named or report.date))
    day = report.date.value if report.date else None
    names = _meanings(named.value) if named else []
    try:
        repository = Repository(settings.home, address_for(settings.repo), offline=not may_fetch)
        if repository.main() is None:
            _advise(draft, named, "")
            return None
        span = placing.place(repository, frames, names, day, uses_relax)
    except LabError as error:
        if settings.repo:
            raise
        _advise(draft, named, f"{error.message} ")
        return None
    if span is None:
        within = (f" of {named.value}" if named else "") + (f" up to {day}" if day else "")
        draft.warnings.append(
            f"The traceback from line {frames[0].line.number} fits no commit{within}. "
            "The reporter may have edited TVM, or used a fork."
        )
        return None
    if named and span.commits == 1 and list(repository.span(named.value)) == [span.last]:
        return Found(named.value, named.line)
    draft.span = Found(span, frames[0].line)
    doubt = "the last commit that the traceback fits" if span.commits + span.earlier > 1 else None
    return Found(span.last, frames[0].line, doubt)


def _meanings(name: str) -> list[str]:
    """People give a release's number to the months before it, which two names may share."""
    try:
        version = Version(name)
    except InvalidVersion:
        return [name]
    series = [f"{version.major}.{version.minor}.dev{number}" for number in (1, 0)]
    return [name] if version.is_devrelease else [name, *series]


def _advise(draft: Draft, named: Found[str] | None, cause: str) -> None:
    if named is None or named.doubt:
        draft.warnings.append(
            f"{cause}The report names no commit. With --repo and a clone of TVM, "
            "lab finds the commits that its traceback fits."
        )
