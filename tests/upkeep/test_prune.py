import dataclasses
import os
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lab.runtime.docker import DockerRuntime
from lab.runtime.protocol import Base, Job, Layer, execute
from lab.upkeep.disk_usage import CacheEntry
from lab.upkeep.prune import over_budget
from tests.support import engine


@given(st.lists(st.tuples(st.integers(1, 50), st.integers(0, 9))), st.integers(0, 200))
def test_the_oldest_go_and_no_more_than_must(things, budget):
    cached = [CacheEntry("x", str(n), size, used, bool) for n, (size, used) in enumerate(things)]
    gone = over_budget(cached, budget)
    kept = [entry for entry in cached if entry not in gone]
    left = sum(entry.size for entry in kept)
    assert left <= budget
    assert all(old.used <= new.used for old in gone for new in kept)
    assert not gone or left + gone[-1].size > budget


def test_what_a_running_lab_has_used_stays():
    cached = [CacheEntry("x", "old", 1, 10, bool), CacheEntry("x", "busy", 1, 30, bool)]
    assert over_budget(cached, 0, busy_since=20) == cached[:1]


def test_only_labs_own_caches_go(lab, tmp_path):
    lab = lab.using(LAB_HOME=tmp_path, LAB_RUNTIME="local")
    old, new = (lab.script("x" * 1000, f"downloads/{digit * 64}") for digit in "ab")
    others = [lab.script("mine", name) for name in ("downloads/thesis.pdf", "results/case/1.json")]
    os.utime(old, (1, 1))
    assert lab("prune", "--budget", "1k", "--dry-run", "--json").json["freed"] == 1000
    assert old.exists()
    assert "Removed 1 kB, leaving 1 kB" in lab("prune", "--budget", "1k").stdout
    assert (old.exists(), new.exists()) == (False, True)
    lab("prune", "--budget", "0")
    assert [path.exists() for path in (new, *others)] == [False, True, True]


@pytest.mark.docker
def test_images_and_volumes_go_but_not_what_the_user_has_named(lab, settings, tmp_path):
    base = Base(engine.usual_base(settings))
    with engine.own_images() as prefix:
        lab = lab.using(LAB_HOME=tmp_path / "state", LAB_IMAGE_PREFIX=prefix)
        runtime = DockerRuntime(dataclasses.replace(settings, image_prefix=prefix))
        under = Layer("under", base, "echo a >$LAB_UNDER/a", "", dict)
        named, spare = (Layer("top", under, f"echo {n} >$LAB_TOP/b", "", dict) for n in (1, 2))
        above = Layer("above", spare, ":", "", dict)
        runtime.ensure(named)
        runtime.ensure(above)
        runtime.tag(named, f"{prefix}-users:1")
        assert (
            execute(runtime, Job(under, "echo x >$LAB_TREE/x", volumes={"tree": "tree-1"})).code
            == 0
        )

        removed = [gone["name"] for gone in lab("prune", "--budget", "0", "--json").json["removed"]]
        assert removed == [f"{prefix}-tree-1", runtime.locate(above), runtime.locate(spare)]
        assert [runtime.has(layer) for layer in (under, named, spare)] == [True, True, False]


def test_logs_and_results_age_out_only_when_asked(lab, tmp_path):
    lab = lab.using(LAB_HOME=tmp_path, LAB_RUNTIME="local")
    old, new = (
        [
            lab.script("x" * 10, f"logs/case/2026010{n}-120000-abcdef.log"),
            lab.script("x" * 10, f"results/case-1/default/{n}_c70177ca16_passed_2026-08-11.json"),
        ]
        for n in (1, 2)
    )
    others = [lab.script("mine", name) for name in ("logs/web/access.log", "bisects/b/runs/1.log")]
    for days, paths in ((31, [*old, *others]), (29, new)):
        for path in paths:
            os.utime(path, (0, time.time() - days * 24 * 3600))
    assert lab("prune", "--json").json["freed"] == 0
    assert lab("prune", "--older-than", "30d", "--dry-run", "--json").json["freed"] == 20
    assert "Removed 20 B" in lab("prune", "--older-than", "30 days").stdout
    assert [path.exists() for path in (*old, *new, *others)] == [False] * 2 + [True] * 4
    assert "Give a unit" in lab("prune", "--older-than", "30").stderr
