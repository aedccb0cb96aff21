"""Download and verify the packages of a minimal Debian system from a Debian mirror."""

import lzma
import tarfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pysequoia
from debian.deb822 import Deb822, PkgRelation, Release
from debian.debfile import DebFile

from lab.errors import InputError, NetworkError
from lab.net import http
from lab.net.download import Download, fetch
from lab.settings import Settings

_SUITE = "bookworm"
# Debian 12's release key, from the package debian-archive-keyring, which most machines lack.
_KEY = Path(__file__).with_name("debian-12.asc")
_LIST = "main/binary-amd64/Packages.xz"
# With the essential packages, these make up all of debian:12-slim that a program can notice.
_EXTRA = ("apt", "mawk", "usr-is-merged", "libstdc++6")
_FIELDS = ("Package", "Essential", "Depends", "Pre-Depends", "Filename", "Size", "SHA256")
_ADVICE = "No registry answered either. Check the network, or name a mirror in LAB_DEBIAN_MIRROR."

Stanza = dict[str, str]


def fetch_packages(settings: Settings, names: Sequence[str] | None = None) -> dict[str, Path]:
    """Download the named packages and their dependencies, and return each .deb's path by name.

    By default, download the packages of a minimal system. Every file is verified by a chain of
    hashes that starts at the Release file, which Debian has signed.
    """
    mirror = settings.debian_mirror.rstrip("/")
    with http.connect(settings, "Debian's list of packages", _ADVICE) as session:
        release = session.get(f"{mirror}/dists/{_SUITE}/InRelease")
        release.raise_for_status()
    signed = Release(_signed_part(release.content, settings.debian_keyring or _KEY, mirror))
    listed = next((file for file in signed.get("SHA256", ()) if file["name"] == _LIST), None)
    if not listed or signed.get("Codename") != _SUITE:
        raise NetworkError(f"{mirror} does not look like a mirror of Debian 12.", _ADVICE)
    address = partial(str, f"{mirror}/dists/{_SUITE}/{_LIST}")
    listing = Download("Packages.xz", listed["sha256"], int(listed["size"]), address)
    packages = _closure(fetch(settings, [listing], "Debian's list of packages")[0], names)
    downloads = [
        Download(name, p["SHA256"], int(p["Size"]), partial(str, f"{mirror}/{p['Filename']}"))
        for name, p in packages.items()
    ]
    return dict(zip(packages, fetch(settings, downloads, "Debian"), strict=True))


def _signed_part(release: bytes, keyring: Path, mirror: str) -> bytes:
    """Verify the signature of an InRelease file against `keyring`, and return the signed text."""
    try:
        keys = pysequoia.Cert.split_file(str(keyring))
    except RuntimeError:
        keys = []
    if not keys:
        raise InputError(f"There is no OpenPGP key in {keyring}.", "Correct LAB_DEBIAN_KEYRING.")
    try:
        return pysequoia.verify(release, lambda _: keys).bytes or b""
    except RuntimeError:
        raise NetworkError(
            f"The Release file at {mirror} has no valid signature by a key in {keyring.name}.",
            "Name another mirror in LAB_DEBIAN_MIRROR. If yours signs with a key of its own, "
            "name that key's file in LAB_DEBIAN_KEYRING.",
        ) from None


@contextmanager
def open_deb(deb: Path) -> Iterator[tarfile.TarFile]:
    """Open the tar file inside a .deb that contains the files to install."""
    with DebFile(deb) as package:
        yield package.data.tgz()


def _closure(listing: Path, names: Sequence[str] | None) -> dict[str, Stanza]:
    """Return the index entries of the named packages and of all their dependencies.

    Where a dependency has alternatives and none is selected yet, the first is chosen.
    """
    with lzma.open(listing) as file:
        stanzas = Deb822.iter_paragraphs(file, fields=list(_FIELDS), use_apt_pkg=False)
        everything = {stanza["Package"]: dict(stanza) for stanza in stanzas}
    essential = [name for name, stanza in everything.items() if stanza.get("Essential") == "yes"]
    waiting = list(names or (*essential, *_EXTRA))
    chosen: dict[str, Stanza] = {}
    while waiting:
        name = waiting.pop()
        if name in chosen or name not in everything:
            continue
        stanza = chosen[name] = everything[name]
        fields = (stanza[field] for field in ("Pre-Depends", "Depends") if field in stanza)
        for need in (need for field in fields for need in PkgRelation.parse_relations(field)):
            choices = [choice["name"] for choice in need]
            if not any(choice in chosen or choice in _EXTRA for choice in choices):
                waiting += choices[:1]
    return dict(sorted(chosen.items()))
