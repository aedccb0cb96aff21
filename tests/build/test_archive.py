import json
import random
import uuid
from concurrent.futures import ThreadPoolExecutor

import fsspec
import pytest
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from lab.build.archive import INDEX, Archive
from lab.build.cache import RECORD, BuildEntry, Record
from lab.errors import InputError
from lab.settings import Settings
from tests.support.static import static_server

LIBRARY = random.Random(0).randbytes(50_000)


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


def build(home, key, content=None):
    entry = BuildEntry(home, key)
    entry.clear()
    (entry.folder / "tar").write_bytes(content or LIBRARY + key.encode())
    hashes = entry.compress(entry.folder / "tar")
    entry.write(Record(commit="a" * 40, fingerprint=key, profile="quick", seconds=1, **hashes))
    return entry, entry.read()


def publish(home, address, contents):
    """Each after its neighbour. Returns their records in the archive."""
    archive, stored = Archive(Settings(home), str(address)), [None]
    for index, content in enumerate(contents):
        stored.append(archive.push(*build(home, f"k{index}", content), stored[-1]))
    return stored[1:]


def fetch(home, address, key):
    entry = BuildEntry(home, key)
    record = Archive(Settings(home), str(address)).pull(entry)
    assert record == entry.read()
    return record and entry.tar()


@hypothesis_settings(max_examples=15)
@given(st.lists(st.tuples(st.integers(0, 50_000), st.integers(1, 60_000)), max_size=5))
def test_every_build_comes_back_as_it_was_and_no_delta_rests_on_another(tmp_path_factory, edits):
    folder, address = tmp_path_factory.mktemp("archive"), f"memory://{uuid.uuid4().hex}"
    contents = [LIBRARY]
    for at, size in edits:
        contents.append(contents[-1][:at] + random.Random(at).randbytes(size) + contents[-1][at:])
    stored = publish(folder / "writer", address, contents)
    wholes = [one.piece for one in stored if not one.base]
    assert all(one.base in wholes for one in stored if one.base)
    assert [fetch(folder / "reader", address, one.piece.key) for one in stored] == contents
    assert fetch(folder / "reader", address, "absent") is None


def test_over_http_the_index_is_one_request_and_a_build_at_most_two(tmp_path):
    whole, one, other = publish(tmp_path / "writer", tmp_path / "site", [None] * 3)
    assert one.piece.size < whole.piece.size / 20
    asked = []
    with static_server(tmp_path / "site", lambda method, path: asked.append(path)) as server:
        address = server.address
        assert fetch(tmp_path / "reader", address, "k1") == LIBRARY + b"k1"
        assert fetch(tmp_path / "reader", address, "k2") == LIBRARY + b"k2"
        assert fetch(tmp_path / "reader", address, "absent") is None
    assert asked == [f"/{name}" for name in (INDEX, *(s.piece.name for s in (whole, one, other)))]


def swap_records(path):
    index = json.loads(path.read_text())
    index["builds"]["k1"] = index["builds"]["k0"]
    path.write_text(json.dumps(index))


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        *((f"builds/{key}/*.piece", lambda path: path.unlink()) for key in ("k0", "k1")),
        *((f"builds/{key}/*.piece", lambda path: path.write_text("x")) for key in ("k0", "k1")),
        (INDEX, lambda path: path.unlink()),
        (INDEX, lambda path: path.write_text("<html>")),
        (INDEX, swap_records),
    ],
)
def test_a_damaged_or_missing_piece_is_a_notice_and_no_build(tmp_path, capsys, pattern, damage):
    publish(tmp_path / "writer", tmp_path / "site", [None] * 2)
    damage(next((tmp_path / "site").glob(pattern)))
    with static_server(tmp_path / "site") as server:
        assert fetch(tmp_path / "reader", server.address, "k1") is None
    assert "Cannot read the shared cache" in capsys.readouterr().err


def test_writers_at_once_leave_every_build_in_the_index(tmp_path):
    def write(key):
        Archive(Settings(tmp_path), str(tmp_path / "site")).push(*build(tmp_path, key))

    keys = [f"k{index}" for index in range(12)]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(write, keys))
    assert set(json.loads((tmp_path / "site" / INDEX).read_text())["builds"]) == set(keys)


class Bucket(fsspec.AbstractFileSystem):
    """Acts as s3fs does under a policy that allows s3:GetObject and s3:PutObject alone."""

    protocol, objects = "narrow", {}

    def pipe_file(self, path, value, **_):
        self.objects[path] = value

    def cat_file(self, path, **_):
        return self.objects[path] if path in self.objects else self.deny()

    def deny(self, *_, **__):
        raise PermissionError("Access Denied")

    ls = mkdir = makedirs = rm = rm_file = mv = deny


def test_a_bucket_needs_only_the_rights_to_get_and_put(tmp_path, capsys):
    fsspec.register_implementation("narrow", Bucket, clobber=True)
    assert fetch(tmp_path / "reader", "narrow://bucket/lab", "k1") is None
    publish(tmp_path / "writer", "narrow://bucket/lab", [None] * 2)
    assert fetch(tmp_path / "reader", "narrow://bucket/lab", "k1") == LIBRARY + b"k1"
    assert set(json.loads(Bucket.objects[f"bucket/lab/{INDEX}"])["builds"]) == {"k0", "k1"}
    assert "Cannot" not in capsys.readouterr().err


@pytest.mark.parametrize(
    "words", ["The provided token has expired.", "The request time is skewed.", "Access Denied"]
)
def test_a_bucket_that_refuses_lab_is_not_taken_for_an_empty_one(tmp_path, capsys, words):
    def refuse(*_, **__):
        raise PermissionError(words)

    refusing = type(
        "Refusing", (Bucket,), {"protocol": "refusing", "cat_file": refuse, "ls": refuse}
    )
    fsspec.register_implementation("refusing", refusing, clobber=True)
    assert [fetch(tmp_path, "refusing://bucket/lab", key) for key in ("k1", "k2")] == [None, None]
    assert capsys.readouterr().err.count(f"refuses lab: {words}") == 1


def test_an_address_that_cannot_be_read_is_only_a_notice(tmp_path, capsys):
    assert fetch(tmp_path, "no-such-protocol://bucket", "k0") is None
    assert Archive(Settings(tmp_path), "no-such-protocol://bucket").records() == {}
    assert capsys.readouterr().err.count("shared cache") == 2


def test_a_damaged_record_is_no_build_and_a_newer_one_is_refused(tmp_path):
    built, _ = build(tmp_path, "key")
    path = built.folder / RECORD
    record = json.loads(path.read_text())
    path.write_text(json.dumps({**record, "sha256": None}))
    assert built.read() is None
    path.write_text(json.dumps({**record, "format": 2}))
    with pytest.raises(InputError, match="format 2"):
        built.read()
