import json
import uuid

import pytest

from lab import state
from lab.build.cache import RECORD, Entry, Record, SharedCache
from lab.errors import InputError


@pytest.fixture
def built(tmp_path):
    entry = Entry(tmp_path / "one", "key")
    entry.clear()
    entry.archive.write_bytes(b"a library")
    sha256 = state.file_sha256(entry.archive)
    entry.write(Record(commit="a" * 40, fingerprint="f", profile="quick", seconds=1, sha256=sha256))
    return entry


def test_a_build_travels_through_an_fsspec_url(built, tmp_path):
    shared, other = SharedCache(f"memory://{uuid.uuid4().hex}"), Entry(tmp_path / "other", "key")
    assert shared.pull(other) is None
    shared.push(built, built.read())
    assert shared.pull(other) == other.read() == built.read()


def test_a_shared_cache_that_cannot_be_used_is_only_a_notice(built, capsys):
    shared = SharedCache("no-such-protocol://bucket")
    shared.push(built, built.read())
    assert shared.pull(built) is None
    assert capsys.readouterr().err.count("shared cache") == 2
    assert built.read() is not None


def test_a_damaged_record_is_no_build_and_a_newer_one_is_refused(built):
    path = built.folder / RECORD
    record = json.loads(path.read_text())
    path.write_text(json.dumps({**record, "sha256": None}))
    assert built.read() is None
    path.write_text(json.dumps({**record, "format": 2}))
    with pytest.raises(InputError, match="format 2"):
        built.read()
