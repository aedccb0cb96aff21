"""Trials and builds on a real Dask cluster."""

import pytest

from tests.support import engine
from tests.support.cli import USUAL, finish, lab_in, wait_for
from tests.support.cluster import Cluster, kill
from tests.support.tvm_repo import CPP_BUG, SCRIPT, TvmRepo

pytestmark = pytest.mark.docker


@pytest.fixture
def cluster(tmp_path_factory):
    with Cluster(lab_in(tmp_path_factory.mktemp("cluster"))) as cluster:
        cluster.start()
        yield cluster


def test_a_cluster_gives_one_machines_verdicts_though_a_worker_is_killed(lab, cluster):
    workers = [cluster.add_worker(name) for name in ("a", "b")]
    slow = lab.script("import time\ntime.sleep(4)\nprint('done')", "slow.py")
    run = ("run", slow, "case-20117", "case-20191", "case-20106", *USUAL, "--json")
    alone = lab(*run)

    def busy():
        tokens = [(engine.token_of(state), process) for state, process in workers]
        return next(
            ((t, p) for t, p in tokens if t and engine.containers_of(t, running=True)), None
        )

    process = lab.start(*run, "--scheduler", cluster.address)
    token, worker = wait_for(busy, "a trial on a worker")
    kill(worker)
    together = finish(process)

    def verdicts(ended):
        return ended.code, [(result["case"], result["verdict"]) for result in ended.json]

    assert verdicts(together) == verdicts(alone)
    assert {"passed", "reproduced"} <= {verdict for _, verdict in verdicts(alone)[1]}
    assert together.json[0]["log"].startswith(str(lab.home))
    with open(together.json[0]["log"]) as log:
        assert log.read() == "done\n"
    assert engine.containers_of(token, running=True) == []
    for container in engine.containers_of(token):
        engine.client().api.remove_container(container["Id"], v=True)


def test_a_second_worker_takes_the_build_from_the_shared_cache(lab, cluster, tmp_path):
    repo = TvmRepo(tmp_path / "tvm")
    lab = lab.using(LAB_CACHE=tmp_path / "cache", LAB_SCHEDULER=cluster.address)
    run = ("run", lab.script(SCRIPT), "--repo", repo.path, "--tvm", repo.head, "--json")
    builds = []
    for name in ("a", "b"):
        state, worker = cluster.add_worker(name)
        result = lab(*run).json
        builds.append((result["verdict"], result["build"]))
        kill(worker)
    assert builds == [("passed", "full"), ("passed", "reused")]
    assert not list(state.home.glob("used/*ccache*"))


def test_a_worker_prebuilds(lab, cluster, tmp_path):
    repo = TvmRepo(tmp_path / "tvm")
    repo.commit(CPP_BUG)
    cluster.add_worker("a")
    lab = lab.using(LAB_CACHE=tmp_path / "cache", LAB_SCHEDULER=cluster.address)
    builds = lab("prebuild", "main~1..main", "--repo", repo.path, "--json").json["builds"]
    assert [(x["commit"], x["status"]) for x in builds] == [
        (repo.first, "built"),
        (repo.head, "built"),
    ]
    assert len(list(tmp_path.glob("cache/builds/*/*.piece"))) == 2
