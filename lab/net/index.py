"""Query Python package indexes for a project's wheels and their URLs."""

import datetime
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version
from pypi_simple import NoSuchProjectError, PyPISimple, RepositoryPage

from lab.errors import NetworkError
from lab.net import http
from lab.net.sources import sources
from lab.settings import Settings


@dataclass(frozen=True)
class WheelFile:
    """One wheel as a package index lists it."""

    filename: str
    version: Version
    address: str
    uploaded: datetime.date | None  # None if the mirror gives no upload dates
    requires_python: SpecifierSet
    yanked: bool
    sha256: str | None


def wheels_of(settings: Settings, project: str) -> list[WheelFile]:
    """Return the project's wheels for x86-64 Linux from all indexes, or [] if it is unknown."""
    found = []
    for index in (*sources().extra_indexes, sources().index):
        with http.connect(settings, f"the list of {project}'s releases") as session:
            try:
                page = PyPISimple(index, session=session).get_project_page(project)
            except NoSuchProjectError:
                continue
            except ValueError as error:
                raise NetworkError(
                    f"{index} does not look like a package index: {error}",
                    "Check the index address. It usually ends in /simple.",
                ) from None
        for file in page.packages:
            if file.package_type != "wheel" or not _runs_on_linux(file.filename):
                continue
            try:
                version = Version(file.version or "")
                python = SpecifierSet(file.requires_python or "")
            except (InvalidVersion, InvalidSpecifier):
                continue
            day = file.upload_time.astimezone(datetime.UTC).date() if file.upload_time else None
            url, sha256 = _with_login(file.url, index), file.digests.get("sha256")
            found.append(
                WheelFile(file.filename, version, url, day, python, file.is_yanked, sha256)
            )
    return found


def _runs_on_linux(filename: str) -> bool:
    platform = filename.removesuffix(".whl").rpartition("-")[2]
    return platform == "any" or ("manylinux" in platform and "x86_64" in platform)


def wheel_url(settings: Settings, project: str, filename: str) -> str:
    """Return the URL of a wheel, looking in the find-links locations before the indexes."""
    for place in sources().find_links:
        if address := _linked(settings, place, filename):
            return address
    for file in wheels_of(settings, project):
        if file.filename == filename:
            return file.address
    raise NetworkError(
        f"The package index does not have {filename}.",
        "Use an index that has it, or resolve the case again with `lab lock --refresh`.",
    )


def _linked(settings: Settings, place: str, filename: str) -> str | None:
    """Return the URL of `filename` in a find-links folder or page, or None if it is not there."""
    if not place.startswith("http"):
        path = Path(place.removeprefix("file://"), filename).absolute()
        return path.as_uri() if path.exists() else None
    with http.connect(settings, "the find-links page") as session:
        page = RepositoryPage.from_html(session.get(place).content, place)
    return next((link.url for link in page.links if link.text == filename), None)


def _with_login(address: str, index: str) -> str:
    """Add the index's credentials to a file's URL, if the file is on the same server."""
    file, home = urlsplit(address), urlsplit(index)
    same = (file.scheme, file.hostname, file.port) == (home.scheme, home.hostname, home.port)
    return file._replace(netloc=home.netloc).geturl() if same else address
