"""The names that reporters print: development versions, dates and `unity`."""

import datetime

import pytest
from packaging.version import Version

from lab import state
from lab.errors import InputError
from lab.project import releases
from lab.project.repository import ReportClues
from lab.project.versions import read_version
from lab.settings import Settings
from tests.support import tvm_trees

RELAX = {"python/tvm/relax/__init__.py": ""}


def printing(version, path="python/tvm/libinfo.py"):
    return {"python/tvm/libinfo.py": None, path: f'__version__ = "{version}"\n'}


def daily(tvm, first_day, *changes):
    """A commit a day."""
    commits = []
    for offset, files in enumerate(changes):
        tvm.set_day(str(datetime.date.fromisoformat(first_day) + datetime.timedelta(offset)))
        commits.append(tvm.commit(files or {"docs/day.rst": f"{first_day} {offset}"}))
    return commits


def on(day, uses_relax=False):
    return ReportClues(datetime.date.fromisoformat(day), uses_relax)


def test_a_development_version_is_its_last_commit_or_that_of_the_cases_day(tvm, opened):
    moved = printing("0.9.dev0", "python/tvm/_ffi/libinfo.py")
    commits = daily(tvm, "2021-12-01", None, moved, None, printing("0.9.dev0"), None)
    daily(tvm, "2022-01-01", printing("0.10.dev0"))
    repo = opened(tvm.path)
    assert list(repo.span("0.8.dev0")) == [tvm.first, commits[0]]
    assert list(repo.span("v0.9.dev")) == commits[1:]
    reporters = [ReportClues(), on("2021-12-03"), on("2019-01-01"), on("2026-01-01")]
    choices = [repo.choose("0.9.dev0", reporter) for reporter in reporters]
    assert [commits.index(choice.commit.hash) for choice in choices] == [4, 2, 1, 4]
    (deviation,) = choices[1].deviations
    assert (deviation.wanted, deviation.used) == ("0.9.dev0", commits[2][:10])
    assert "4 commits from 2021-12-02 to 2021-12-05" in deviation.reason
    with pytest.raises(InputError, match=r"no commit for 0\.3\.dev0"):
        repo.resolve("0.3.dev0")


def test_a_count_is_from_the_tag_which_sits_on_the_version_before(tvm, opened):
    commits = daily(tvm, "2023-07-01", None, printing("0.14.dev0"), None, None)
    tvm.git("-c", "user.name=a", "-c", "user.email=a@b", "tag", "-m", "x", "v0.14.dev0", commits[0])
    repo = opened(tvm.path)
    exact = repo.choose("0.14.dev2", on("2026-01-01"))
    assert (exact.commit.hash, exact.deviations) == (commits[2], ())
    assert list(repo.span("0.14.dev0")) == commits[1:]
    assert repo.resolve("v0.14.dev0").hash == commits[0]
    assert repo.choose("0.14.dev999", ReportClues()).deviations[0].used == commits[3][:10]


def test_a_version_that_a_tree_prints_is_not_a_count(tvm, opened):
    commits = daily(tvm, "2021-12-01", printing("0.7.dev0"), None, printing("0.7.dev1"), None)
    tvm.git("tag", "v0.7.dev0", commits[0])
    assert list(opened(tvm.path).span("0.7.dev1")) == commits[2:]


def test_a_generated_version_comes_from_the_tags(tvm, opened):
    stale = {"python/tvm/libinfo.py": tvm_trees.generated_version("0.26.dev0")}
    commits = daily(tvm, "2026-08-01", stale, None, None, None, None)
    for tag, place in (("v0.26.dev0", 0), ("v0.26.0", 2), ("v0.27.dev0", 3)):
        tvm.git("tag", tag, commits[place])
    repo = opened(tvm.path)
    assert list(repo.span("0.27.dev0")) == commits[3:]
    found = [read_version(repo.mirror.git, commit) for commit in commits[1:]]
    assert [version.public for version in found] == [
        "0.26.dev1",
        "0.26.0",
        "0.27.dev0",
        "0.27.dev1",
    ]
    assert repo.resolve(str(found[0])).hash == commits[1]


@pytest.fixture
def two_lines(tvm):
    """As in TVM, main's first parents are unity, which merges the old main now and then."""
    daily(tvm, "2023-03-01", printing("0.12.dev0"))
    tvm.git("switch", "-c", "old")
    old = daily(tvm, "2023-04-01", None, None, None, None)
    tvm.git("switch", "main")
    unity = daily(tvm, "2023-04-01", RELAX, {"a.md": "a"})
    tvm.set_day("2023-04-03")
    unity.append(tvm.commit({}, "Merge main into unity", merge=old[1]))
    tvm.set_day("2024-01-21")
    tvm.commit({}, "Unity becomes main", merge=old[-1])
    tvm.git("branch", "-D", "old")
    return old, unity


def test_unity_needs_no_branch(tvm, opened, two_lines):
    _, unity = two_lines
    repo = opened(tvm.path)
    assert list(repo.span("unity")) == unity
    assert repo.choose("unity", on("2023-04-02")).commit.hash == unity[1]


@pytest.mark.parametrize("name", ["2023-04-02", "0.12.dev0"])
def test_a_name_of_2023_is_the_old_main_unless_the_script_uses_relax(tvm, opened, two_lines, name):
    old, unity = two_lines
    repo = opened(tvm.path)
    assert repo.choose(name, on("2023-04-02")).commit.hash == old[1]
    choice = repo.choose(name, on("2023-04-02", uses_relax=True))
    assert choice.commit.hash == unity[1]
    assert "Relax" in choice.deviations[0].reason


def test_relax_moves_neither_a_commit_nor_a_later_day(tvm, opened, two_lines):
    repo, reporter = opened(tvm.path), on("2023-04-02", uses_relax=True)
    assert repo.choose(two_lines[0][0], reporter).commit.hash == two_lines[0][0]
    assert repo.choose("2024-02-01", reporter).commit.hash == tvm.head


def test_each_version_of_2023_resolves_inside_its_own_span_on_both_lines(tvm, opened):
    """The version is raised on the old main, and reaches unity by a merge some days later."""
    daily(tvm, "2023-03-01", printing("0.12.dev0"))
    tvm.git("branch", "old")
    unity = {"0.12.dev0": daily(tvm, "2023-04-01", RELAX)}
    old = {}
    for version, day in [("0.13.dev0", "2023-04-10"), ("0.14.dev0", "2023-07-02"),
                         ("0.15.dev0", "2023-10-13"), ("0.16.dev0", "2024-01-09")]:  # fmt: skip
        tvm.git("switch", "old")
        tvm.git("tag", f"v{version}")  # As in TVM, the tag is on the commit before.
        old[version] = daily(tvm, day, printing(version), None, None)
        tvm.git("switch", "main")
        unity[version] = [
            tvm.commit(printing(version), merge=old[version][-1]),
            tvm.commit({"a": day}),
        ]
    tvm.set_day("2024-01-21")
    merged = [tvm.commit({}, merge=old["0.16.dev0"][-1]), *daily(tvm, "2024-04-13", None)]
    daily(tvm, "2024-04-14", printing("0.17.dev0"))
    tvm.git("branch", "-D", "old")
    repo = opened(tvm.path)
    for version, commits in old.items():
        after = merged * (version == "0.16.dev0")
        assert list(repo.span(version)) == commits + after
        assert list(repo.span(version, uses_relax=True)) == unity[version] + after
        for reporter in (ReportClues(), on("2023-09-20"), on("2023-09-20", uses_relax=True)):
            choice = repo.choose(version, reporter)
            assert str(read_version(repo.mirror.git, choice.commit.hash)) == version
            assert choice.deviations
    assert len(repo.span("0.12.dev0")) == 1


def test_a_name_that_falls_back_to_another_commit_is_a_deviation(tvm, opened):
    (only,) = daily(tvm, "2021-12-01", printing("0.9.dev0"))
    tvm.git("tag", "v0.5.dev0", tvm.first)
    repo = opened(tvm.path)
    assert repo.choose("0.9.dev0", ReportClues()).deviations == ()
    for name, commit in (("0.5.dev0", tvm.first), ("0.9.dev77", only), ("v0.9.dev0", only)):
        (deviation,) = repo.choose(name, ReportClues()).deviations
        assert (deviation.wanted, deviation.used) == (name, commit[:10])


def test_old_wheels_on_a_mirror_do_not_hide_the_releases_between(tmp_path):
    state.write_json(tmp_path / "releases.json", {"wheels": {"0.11.1": ["2023-03-09", ">=3.7"]}})
    settings = Settings(home=tmp_path, offline=True)
    assert releases.find_wheel(settings, Version("0.16.0")) is None
    assert releases.find_wheel(settings, Version("0.26.0")).uploaded == datetime.date(2026, 8, 11)


def test_a_releases_commit_is_known_however_it_is_abbreviated():
    named = ["c7b458e", "C7B458E94" + "0" * 31, "c7b458f", "c7"]
    assert list(map(releases.release_of, named)) == ["0.26.0", "0.26.0", None, None]
