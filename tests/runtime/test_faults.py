"""Faults of the machine, caused for real. None may be a verdict, or outlast the next command."""

import hashlib
import json
import os
import shutil
import signal
import subprocess
import sys

import pytest

from lab.errors import NetworkError
from lab.net.download import Download, fetch
from lab.runtime import bubblewrap
from lab.settings import Settings
from tests.support import engine
from tests.support.cli import USUAL, finish, read_until, wait_for
from tests.support.mirror import PASSWORD, Mirror

pytestmark = pytest.mark.docker
FOREVER = "import time\nwhile True:\n    time.sleep(1)\n"


@pytest.fixture
def lab(lab, tmp_path):
    """A state of its own, so that whatever is in it is this test's."""
    return lab.with_home(tmp_path / "state")


def start_running(lab, *args):
    """A lab whose script is under way, and the mark on its containers."""
    process = lab.start("run", *args, *USUAL, "--json")
    read_until(process, "Running")
    token = engine.token_of(lab)
    wait_for(lambda: engine.containers_of(token, running=True), "the container")
    return process, token


@pytest.mark.parametrize(("number", "count"), [(signal.SIGINT, 1), (signal.SIGTERM, 3)])
def test_an_interrupt_leaves_no_container(lab, number, count):
    scripts = [lab.script(FOREVER, f"{n}.py") for n in range(count)]
    process, token = start_running(lab, *scripts, "--jobs", 2)
    os.killpg(process.pid, number)
    ended = finish(process)
    assert (ended.code, ended.json["error"]["kind"]) == (130, "interrupted")
    assert engine.containers_of(token) == []


def test_a_timeout_leaves_no_container(lab):
    process, token = start_running(lab, lab.script(FOREVER), "--timeout", 2)
    assert finish(process).json["outcome"]["kind"] == "timeout"
    assert engine.containers_of(token) == []


def test_the_script_dies_with_a_killed_lab_and_the_next_lab_clears_its_container(lab):
    process, token = start_running(lab, lab.script(FOREVER))
    process.kill()
    wait_for(lambda: not engine.containers_of(token, running=True), "the script to end")
    assert lab("run", lab.script("pass"), *USUAL).code == 0
    assert engine.containers_of(token) == []
    assert list(lab.home.glob("tmp/*")) == []


def test_a_container_killed_from_outside_is_no_verdict(lab):
    process, token = start_running(lab, lab.script(FOREVER))
    engine.client().api.kill(engine.containers_of(token)[0]["Id"])
    ended = finish(process)
    assert (ended.code, ended.json["error"]["kind"]) == (4, "machine")


def test_the_engine_going_away_in_a_run_is_no_verdict(lab, tmp_path):
    proxy = engine.EngineProxy(tmp_path / "s")
    process, token = start_running(lab.using(DOCKER_HOST=proxy.address), lab.script(FOREVER))
    proxy.close()
    ended = finish(process)
    assert (ended.code, ended.json["error"]["kind"]) == (4, "engine")
    assert not (lab.home / "results").exists()
    assert lab("run", lab.script("pass"), *USUAL).code == 0
    assert engine.containers_of(token) == []


def test_a_download_survives_a_wrong_hash_a_kill_and_damage(lab, settings):
    with Mirror(settings) as mirror:
        sha256 = hashlib.sha256(mirror.wheel).hexdigest()
        address = mirror.index.replace("/simple", f"/files/{mirror.filename}")
        own, wanted = Settings(lab.cwd / "own"), Download("probe", sha256, 0, lambda: address)

        mirror.corrupt = True
        with pytest.raises(NetworkError, match="hash") as error:
            fetch(own, [wanted], "probe")
        assert PASSWORD not in error.value.message
        mirror.corrupt = False

        (own.home / f"downloads/{sha256}.part").write_bytes(b"left by a kill")
        (path,) = fetch(own, [wanted], "probe")
        path.write_bytes(b"damaged")
        for _ in range(2):
            assert fetch(own, [wanted], "probe")[0].read_bytes() == mirror.wheel
        assert mirror.downloads == 3


BUILDS = """
import sys
from lab.runtime.docker import DockerRuntime
from lab.runtime.protocol import Base, Layer
from lab.settings import load_settings
inputs = lambda: {"seconds": sys.argv[2].encode()}
layer = Layer("one", Base(sys.argv[1]), 'sleep "$(cat "$LAB_INPUT/seconds")"', "", inputs)
DockerRuntime(load_settings()).ensure(layer)
"""


def test_after_a_kill_in_a_build_four_labs_build_the_layer_once(lab, usual_base):
    with engine.own_images() as prefix:

        def start(seconds):
            command = [sys.executable, "-c", BUILDS, usual_base, seconds]
            env = lab.using(LAB_IMAGE_PREFIX=prefix).env
            return subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True)

        with start("600") as process:
            killed = wait_for(lambda: engine.token_of(lab), "lab")
            wait_for(lambda: engine.containers_of(killed, running=True), "the build")
            process.kill()
        four = [finish(process, None) for process in [start("1") for _ in range(4)]]
        assert [ended.code for ended in four] == [0] * 4
        assert "".join(ended.stderr for ended in four).count("Installing a layer") == 1
        assert engine.containers_of(killed) == []


@pytest.mark.slow
def test_one_environment_through_every_fault_of_its_making(lab, settings):
    """One story, since the environment must be a new one."""
    with Mirror(settings) as mirror:
        lab = lab.using(PIP_INDEX_URL=mirror.index)
        script = lab.script(f"import {mirror.package}, tvm\nassert {mirror.package}.ANSWER == 42")
        run = ("run", script, "--tvm", "0.26.0", "--with", mirror.package, "--json")

        mirror.corrupt = True
        ended = lab(*run)
        assert (ended.code, ended.json["error"]["kind"]) == (4, "network")
        assert "hash" in ended.json["error"]["message"]
        mirror.corrupt = False

        mirror.resume.clear()
        process = lab.start(*run)
        assert mirror.stalled.wait(300)
        process.kill()  # in a download
        process.wait()
        mirror.resume.set()

        process = lab.start(*run)
        read_until(process, "Installing")
        killed = engine.token_of(lab)
        wait_for(lambda: engine.containers_of(killed, running=True), "the build")
        process.kill()  # in a layer's build
        process.wait()

        wheel = lab.home / "downloads" / hashlib.sha256(mirror.wheel).hexdigest()
        wheel.write_bytes(b"damaged")
        downloads = mirror.downloads

        four = [finish(process) for process in [lab.start(*run) for _ in range(4)]]
        assert [ended.json["verdict"] for ended in four] == ["passed"] * 4
        said = "".join(ended.stderr for ended in four)
        assert sum(line.startswith("Installing") for line in said.splitlines()) == 1
        assert mirror.downloads == downloads + 1
        assert engine.containers_of(killed) == []

    kept = [json.dumps(engine.client().api.volumes()), said, four[0].stdout]
    kept += [path.read_text() for path in lab.home.glob("locks/*.json")]
    assert not any(PASSWORD in text or str(mirror.index[-20:]) in text for text in kept)
    wheel.unlink()


@pytest.mark.skipif(not bubblewrap.available(), reason="bubblewrap makes the small filesystem")
def test_a_full_disk_is_no_verdict_and_loses_nothing(lab, tmp_path):
    script, home = lab.script("print('x' * 100_000)"), lab.home
    run = f"{sys.executable} -m lab run {script} {' '.join(USUAL)} --json"
    story = f"""
        cp -a {tmp_path}/links/. {home}
        {run} >first.json; cp -a {home}/results before
        head -c 2M /dev/zero >{home}/filler
        {run} >full.json; echo $? >code; diff -r {home}/results before >lost
        rm {home}/filler
        {run} >after.json
    """
    shutil.copytree(home, tmp_path / "links", symlinks=True)
    small = ["bwrap", "--dev-bind", "/", "/", "--size", str(1 << 20), "--tmpfs", home]
    subprocess.run([*small, "sh", "-c", story], cwd=tmp_path, env=lab.env, check=True)
    first, full, after = (
        json.loads((tmp_path / f"{n}.json").read_text()) for n in ("first", "full", "after")
    )
    assert (first["verdict"], after["verdict"]) == ("passed", "passed")
    assert "disk is full" in full["error"]["message"]
    assert ((tmp_path / "code").read_text(), (tmp_path / "lost").read_text()) == ("4\n", "")
