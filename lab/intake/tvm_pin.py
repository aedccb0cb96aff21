"""Chooses a case's TVM and date pins, from what the report states or else from its traceback."""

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
from lab.project import modules, releases
from lab.project.repository import Repository, address_for
from lab.settings import Settings

Stated = dict[str, Found[str]]

_AMBIGUOUS_NAME = "that name refers to many commits"
_DATE_FROM_COMMIT = "the report has no date, so this is the date of its commit"


def add_tvm(
    draft: Draft, report: Report, stated: Stated, script: str, settings: Settings, sites: Sites
) -> None:
    """Set the draft's `tvm` and `date` pins, or record that they are missing.

    A stated commit is preferred, then the commit that matches the traceback, then a stated version
    or branch, and finally main on the report's date.
    """
    commit, version, date = stated.get("commit"), stated.get("tvm"), report.date
    # A clearly stated version overrides a commit hash that is only mentioned in passing.
    if commit and commit.doubt == IN_PASSING and version and not version.doubt:
        commit = None
    pin: Found[str] | None
    if commit and (release := releases.release_of(commit.value)):
        pin = replace(commit, value=release)
    elif commit:
        known = _look_up_commit(commit.value, settings, sites, draft)
        pin = replace(commit, value=known[0]) if known else commit
        date = date or (Found(known[1], commit.line, _DATE_FROM_COMMIT) if known else None)
    else:
        named = _pin_from_version(version) if version else None
        if named is None and (branch := stated.get("branch")):
            named = replace(branch, doubt=_AMBIGUOUS_NAME)
        pin = _pin_from_traceback(draft, report, named, "relax" in script, settings) or named
        if pin and (module := modules.missing_from_release(pin.value, script)):
            reason = f"TVM {pin.value} cannot run the script, since it has no tvm.{module}."
            draft.deviate(pin, "tvm", pin.value, "the latest release", reason)
            pin = Found("latest", pin.line, "the version that the report states is set aside")
        if draft.span and not date:
            date = Found(draft.span.value.last_date, draft.span.line, _DATE_FROM_COMMIT)
    if pin is None and date:
        doubt = "the report names no TVM version, so this is main on the report's date"
        pin = Found(date.value.isoformat(), date.line, doubt)
    if pin:
        draft.pins["tvm"] = pin
    else:
        draft.missing["tvm"] = 'Set tvm = "COMMIT" or a release under [pins], or run with --tvm.'
    if date:
        draft.pins["date"] = Found(date.value.isoformat(), date.line, date.doubt)
    else:
        draft.missing["date"] = (
            "Packages will be resolved as of the date of the TVM under test. "
            "To use the report's date, set date = YYYY-MM-DD under [pins]."
        )


def _pin_from_version(stated: Found[str]) -> Found[str]:
    """Normalize a stated TVM version, and mark it as a guess if it may mean many commits."""
    try:
        version = Version(stated.value)
    except InvalidVersion:
        return replace(stated, doubt="this is not a valid TVM version number")
    if version.is_devrelease:
        name = f"{version.major}.{version.minor}.dev{version.dev}"
        doubt = _AMBIGUOUS_NAME if (version.dev or 0) < 2 else None
    else:
        suffix = str(version).removeprefix(version.base_version)
        name = ".".join(map(str, (*version.release, 0)[:3])) + suffix
        # Main has the version 0.N.dev0 for months, and people shorten that to 0.N.
        doubt = f"{stated.value} may be any nearby commit" if len(version.release) < 3 else None
    return Found(name, stated.line, stated.doubt or doubt)


def _look_up_commit(
    commit: str, settings: Settings, sites: Sites, draft: Draft
) -> tuple[str, datetime.date] | None:
    """Return a commit's full hash and date, or None if the commit cannot be looked up.

    The local repository is tried first and then GitHub, since one request is cheaper than cloning
    TVM.
    """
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


def _pin_from_traceback(
    draft: Draft, report: Report, named: Found[str] | None, uses_relax: bool, settings: Settings
) -> Found[str] | None:
    """Return a TVM pin for the newest commit that matches the report's traceback.

    `named` is the version or branch that the report states, which limits the search. The matching
    range is stored in `draft.span`. Return None if there is no traceback, `named` has a wheel,
    TVM's history is unavailable, or no commit matches.
    """
    frames = placing.traceback_of(report)
    wheels = {str(wheel.version) for wheel in releases.known_wheels(settings)}
    if not frames or (named and named.value in wheels):
        return None
    # Cloning TVM takes minutes, so it is only worthwhile if the report has no version and no date.
    may_fetch = not settings.offline and bool(settings.repo or not (named or report.date))
    day = report.date.value if report.date else None
    names = _possible_versions(named.value) if named else []
    try:
        repository = Repository(settings.home, address_for(settings.repo), offline=not may_fetch)
        if repository.main() is None:
            _suggest_repo_option(draft, named, "")
            return None
        span = placing.find_span(repository, frames, names, day, uses_relax)
    except LabError as error:
        if settings.repo:
            raise
        _suggest_repo_option(draft, named, f"{error.message} ")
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


def _possible_versions(name: str) -> list[str]:
    """Return the TVM versions that a reporter may mean by `name`, starting with `name` itself.

    People use a release's number for the months of development before the release, when main had
    the version 0.N.dev0 or 0.N.dev1.
    """
    try:
        version = Version(name)
    except InvalidVersion:
        return [name]
    series = [f"{version.major}.{version.minor}.dev{number}" for number in (1, 0)]
    return [name] if version.is_devrelease else [name, *series]


def _suggest_repo_option(draft: Draft, named: Found[str] | None, cause: str) -> None:
    """Warn that `--repo` could identify the commit, unless the stated version is certain."""
    if named is None or named.doubt:
        draft.warnings.append(
            f"{cause}The report names no commit. With --repo and a clone of TVM, "
            "lab finds the commits that its traceback fits."
        )
