"""Downloads, unpacks and copies the files attached to a report, without loading their data."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit

from lab import progress
from lab.case.load import CASE_FILE, LOCK_FILE
from lab.errors import InputError, LabError
from lab.intake.remote import Sites
from lab.intake.report import REPORT_FILE, SCRIPT_FILE, Found, Report
from lab.intake.sources.archives import Allowance, is_packed, unpack
from lab.intake.sources.sites import ALL_SITES
from lab.intake.text.lines import LONG_LINE
from lab.net import http
from lab.settings import Settings
from lab.text import format_size

MAX_DOWNLOAD = 512 << 20
_MAX_LINKS = 20
_LINK = re.compile(r"(?:\[([^\[\]]{1,200})\]\()?(https?://[^\s)>\"'\]]+)")
_PICTURE = re.compile(r"\.(?:png|jpe?g|gif|svg|webp|mp4|mov)$", re.I)
_RESERVED = (CASE_FILE, LOCK_FILE, SCRIPT_FILE, REPORT_FILE)


def attachment_links(report: Report, sites: Sites) -> dict[str, Found[str]]:
    """Return the URLs of the uploads that the report links to, keyed by file name.

    Only uploads to GitHub and the forum are included, so that a report's author cannot choose which
    hosts lab connects to. Images and videos are skipped.
    """
    upload = re.compile("|".join(site.uploads(sites) for site in ALL_SITES))
    links: dict[str, Found[str]] = {}
    for line in report.lines():
        for label, address in _LINK.findall(line.text[:LONG_LINE]):
            if upload.fullmatch(address):
                # The forum stores a file under a hash, and keeps its name in the link's text.
                named, mark, _ = label.partition("|attachment")
                name = named if mark else unquote(urlsplit(address).path.rsplit("/", 1)[-1])
                name = re.sub(r"[^\w.+ -]", "_", name).lstrip(". ")[-100:]
                if name and not _PICTURE.search(name):
                    links.setdefault(name, Found(address, line))
    return dict(list(links.items())[:_MAX_LINKS])


def gather(
    links: dict[str, Found[str]], given: Sequence[Path], scratch: Path, settings: Settings
) -> tuple[dict[str, Path], list[str]]:
    """Download `links` into `scratch`, add the user's `given` paths, and unpack what is packed.

    Return the files, keyed by their name in the case, and a warning for each link that failed. A
    link is skipped if a given path has the same name.
    """
    files: dict[str, Path] = {}
    warnings = []
    allowance = Allowance()
    for index, (name, link) in enumerate(links.items()):
        if name in (path.name for path in given):
            continue
        try:
            path = _download(link.value, scratch / f"link-{index}" / name, settings)
            files |= _contents(path, scratch / f"linked-{index}", allowance)
        except LabError as error:
            warnings.append(f"{error.message} Get {link.value}, and import again with --attach.")
    for index, path in enumerate(given):
        if not path.exists():
            raise InputError(f"--attach: there is no file {path}.", "Check the path.")
        files |= _contents(path, scratch / f"given-{index}", allowance)
    return {_avoid_reserved_name(name): path for name, path in files.items()}, warnings


def _avoid_reserved_name(name: str) -> str:
    """Return an attachment's name, with a prefix if it would overwrite one of the case's files.

    This is a security measure, because `case.toml` decides what gets installed.
    """
    return f"attached-{name}" if name.split("/")[0].lower() in _RESERVED else name


def _download(address: str, path: Path, settings: Settings) -> Path:
    path.parent.mkdir(parents=True)
    with (
        http.connect(settings, path.name) as session,
        progress.step(f"Downloading {path.name}") as step,
        session.get(address, stream=True) as response,
        path.open("wb") as file,
    ):
        response.raise_for_status()
        for chunk in response.iter_content(1 << 18):
            step.advance(file.write(chunk))
            if file.tell() > MAX_DOWNLOAD:
                raise InputError(f"{path.name} is over {format_size(MAX_DOWNLOAD)}.")
    return path


def _contents(path: Path, folder: Path, allowance: Allowance) -> dict[str, Path]:
    """Return the files that `path` provides, keyed by relative name.

    A zip, tar or gzip file is first unpacked into `folder`. Hidden files inside it, or inside a
    folder, are left out.
    """
    if path.is_dir():
        folder = path
    elif is_packed(path.name):
        folder.mkdir()
        unpack(path, folder, allowance)
        # Zip and tar files often have one top-level folder, which the script's paths omit.
        while len(inside := list(folder.iterdir())) == 1 and inside[0].is_dir():
            folder = inside[0]
    else:
        return {path.name: path}
    found = {x.relative_to(folder).as_posix(): x for x in sorted(folder.rglob("*")) if x.is_file()}
    return {name: file for name, file in found.items() if not re.search(r"(?:^|/)\.", name)}


def copy_into(folder: Path, files: dict[str, Path]) -> None:
    for name, source in files.items():
        try:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, folder / name)
        except (FileExistsError, NotADirectoryError, IsADirectoryError, PermissionError) as error:
            raise InputError(
                f"Cannot copy the attachment {name}: {error.strerror}.",
                "Give the files that the script needs, one by one, with --attach.",
            ) from None
