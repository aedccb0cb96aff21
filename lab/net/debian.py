"""The packages of a minimal Debian, from its mirror."""

import io
import lzma
import re
import tarfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import pysequoia

from lab.errors import InputError, NetworkError
from lab.net import http
from lab.net.download import Download, fetch
from lab.settings import Settings

_SUITE = "bookworm"
# Debian 12's release key, from the package debian-archive-keyring, which most machines lack.
_KEY = Path(__file__).with_name("debian-12.asc")
_LIST = "main/binary-amd64/Packages.xz"
# With the essential packages, these are what debian:12-slim holds that a program can notice.
_EXTRA = ("apt", "mawk", "usr-is-merged", "libstdc++6")
_FIELDS = ("Package", "Essential", "Depends", "Pre-Depends", "Filename", "Size", "SHA256")
_ADVICE = "No registry answered either. Check the network, or name a mirror in LAB_DEBIAN_MIRROR."

Stanza = dict[str, str]


def fetch_packages(settings: Settings, names: Sequence[str] | None = None) -> dict[str, Path]:
    """The .deb of each of `names` and of what they need; by default, of a minimal system.

    Hashes chain from the Release file, which Debian has signed.
    """
    mirror = settings.debian_mirror.rstrip("/")
    with http.connect(settings, "Debian's list of packages", _ADVICE) as session:
        release = session.get(f"{mirror}/dists/{_SUITE}/InRelease")
        release.raise_for_status()
    signed = _signed_part(release.content, settings.debian_keyring or _KEY, mirror)
    listed = re.search(rf"^ ([0-9a-f]{{64}}) +(\d+) {_LIST}$", signed, re.MULTILINE)
    if not listed or f"Codename: {_SUITE}" not in signed.splitlines():
        raise NetworkError(f"{mirror} does not answer like a mirror of Debian 12.", _ADVICE)
    address = partial(str, f"{mirror}/dists/{_SUITE}/{_LIST}")
    listing = Download("Packages.xz", listed[1], int(listed[2]), address)
    packages = _closure(fetch(settings, [listing], "Debian's list of packages")[0], names)
    downloads = [
        Download(name, p["SHA256"], int(p["Size"]), partial(str, f"{mirror}/{p['Filename']}"))
        for name, p in packages.items()
    ]
    return dict(zip(packages, fetch(settings, downloads, "Debian"), strict=True))


def _signed_part(release: bytes, keyring: Path, mirror: str) -> str:
    try:
        keys = pysequoia.Cert.split_file(str(keyring))
    except RuntimeError:
        keys = []
    if not keys:
        raise InputError(f"There is no OpenPGP key in {keyring}.", "Correct LAB_DEBIAN_KEYRING.")
    try:
        return (pysequoia.verify(release, lambda _: keys).bytes or b"").decode()
    except RuntimeError:
        raise NetworkError(
            f"The Release file at {mirror} has no valid signature by a key in {keyring.name}.",
            "Name another mirror in LAB_DEBIAN_MIRROR. If yours signs with a key of its own, "
            "name that key's file in LAB_DEBIAN_KEYRING.",
        ) from None


def open_deb(deb: Path) -> tarfile.TarFile:
    """The package's files. A .deb is an ar archive: magic, then members with 60-byte headers."""
    with deb.open("rb") as file:
        file.seek(8)
        while header := file.read(60):
            size = int(header[48:58])
            if header.startswith(b"data.tar"):
                return tarfile.open(fileobj=io.BytesIO(file.read(size)), mode="r|*")
            file.seek(size + size % 2, io.SEEK_CUR)
    raise NetworkError(f"The package {deb.name} holds no files.", _ADVICE)


def _closure(listing: Path, names: Sequence[str] | None) -> dict[str, Stanza]:
    # Text, not dictionaries: there are 60,000 of them.
    everything = dict(_stanzas(listing))
    essential = [name for name, text in everything.items() if "\nEssential: yes" in text]
    waiting = list(names or (*essential, *_EXTRA))
    chosen: dict[str, Stanza] = {}
    while waiting:
        name = waiting.pop()
        if name in chosen or name not in everything:
            continue
        stanza = chosen[name] = dict(line.split(": ", 1) for line in everything[name].splitlines())
        for need in f"{stanza.get('Pre-Depends', '')},{stanza.get('Depends', '')}".split(","):
            choices = re.findall(r"(?:^|\|) *([\w.+-]+)", need)
            if not any(choice in chosen or choice in _EXTRA for choice in choices):
                waiting += choices[:1]
    return dict(sorted(chosen.items()))


def _stanzas(listing: Path) -> Iterator[tuple[str, str]]:
    kept: list[str] = []
    with lzma.open(listing, "rt", encoding="utf-8") as lines:
        for line in lines:
            if line.partition(":")[0] in _FIELDS:
                kept.append(line)
            elif line == "\n" and kept:
                yield kept[0].split()[1], "".join(kept)
                kept = []
