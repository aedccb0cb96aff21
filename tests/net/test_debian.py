"""Nothing from a mirror is believed unless Debian has signed it."""

import dataclasses
import hashlib
import lzma

import pysequoia
import pytest

from lab.errors import InputError, NetworkError
from lab.net import debian, http
from lab.settings import Settings
from tests.support.static import static_server

LIST = "main/binary-amd64/Packages.xz"


def release_for(folder, codename="bookworm"):
    """Lay out a mirror of one package, all but its Release file."""
    (folder / "dash.deb").write_bytes(b"dash")
    stanza = f"Package: dash\nFilename: dash.deb\nSize: 4\nSHA256: {sha256(b'dash')}\n\n"
    listing = folder / "dists/bookworm" / LIST
    listing.parent.mkdir(parents=True, exist_ok=True)
    size = listing.write_bytes(lzma.compress(stanza.encode()))
    return (
        f"Codename: {codename}\nSHA256:\n {sha256(listing.read_bytes())} {size} {LIST}\n".encode()
    )


def sha256(data):
    return hashlib.sha256(data).hexdigest()


@pytest.fixture
def fetch(tmp_path):
    with static_server(tmp_path) as server:

        def fetch(release, **settings):
            (tmp_path / "dists/bookworm/InRelease").write_bytes(release)
            own = Settings(tmp_path / "state", debian_mirror=server.address)
            return debian.fetch_packages(dataclasses.replace(own, **settings), ["dash"])

        yield fetch


@pytest.fixture
def sign(tmp_path):
    key = pysequoia.Tsk.generate("A mirror")
    (tmp_path / "key.asc").write_text(str(key.extract_certificate()))
    return lambda text: pysequoia.sign(key.signer(), text, mode=pysequoia.SignatureMode.CLEAR)


def test_a_release_that_debian_has_not_signed_is_refused(fetch, sign, tmp_path):
    for release in (release_for(tmp_path), sign(release_for(tmp_path))):
        with pytest.raises(NetworkError, match="no valid signature"):
            fetch(release)


def test_a_mirror_may_have_a_key_of_its_own(fetch, sign, tmp_path):
    keyring, release = tmp_path / "key.asc", sign(release_for(tmp_path))
    assert fetch(release, debian_keyring=keyring)["dash"].read_bytes() == b"dash"
    with pytest.raises(NetworkError, match="Debian 12"):
        fetch(sign(release_for(tmp_path, "bullseye")), debian_keyring=keyring)
    for no_key in (tmp_path / "gone", tmp_path / "dash.deb"):
        with pytest.raises(InputError, match="no OpenPGP key"):
            fetch(release, debian_keyring=no_key)


def test_debians_real_signature_covers_no_other_hashes(fetch, settings, tmp_path):
    with http.connect(settings, "Debian's Release file") as session:
        real = session.get(f"{settings.debian_mirror}/dists/bookworm/InRelease").content
    forged = release_for(tmp_path)
    with pytest.raises(NetworkError, match="no valid signature"):
        fetch(real.replace(b"SHA256:\n", forged, 1))
    # Text outside the signed part is not read, so the mirror's list is held to Debian's hash.
    with pytest.raises(NetworkError, match="came with the hash"):
        fetch(real + forged)
    with pytest.raises(NetworkError):
        fetch(forged + real)
