"""Real builds of the generated tree, all on one toolchain."""

import os
import signal
import socket
import uuid
from pathlib import Path

import pytest

from lab.build.cache import read_records
from lab.case.lookup import load_target
from lab.environment.source.options import SourceOptions
from lab.project.repository import UPSTREAM
from lab.settings import Settings
from lab.trial import Trial, run_trial
from tests.support import tvm_trees
from tests.support.cli import wait_for
from tests.support.tvm_repo import BUILD_BREAK, CPP_BUG, PYTHON_BUG, SCRIPT

# Shows how the library was configured, and whether it lets others see LLVM.
TELLING = f"""{SCRIPT}
print(tvm.LIB.TVMOptions().decode(), "llvm_visible=%s" % hasattr(tvm.LIB, "LLVMContextCreate"))
"""


def run(lab, tvm, ref="main", target=None):
    return lab("run", target or lab.script(TELLING), "--repo", tvm.path, "--tvm", ref, "--json")


def printed(result):
    return Path(result.json["log"]).read_text().strip()


def case(lab, text):
    lab.script(TELLING, "case/repro.py")
    return lab.script(f'title = "A case"\n{text}\n', "case/case.toml").parent


def with_build_step(command):
    step = f"add_custom_command(TARGET tvm PRE_LINK COMMAND {command} VERBATIM)\n"
    return {"CMakeLists.txt": tvm_trees.files("2021")["CMakeLists.txt"] + step}


@pytest.mark.docker
def test_only_what_changed_is_compiled(new_lab, tvm):
    lab, before = new_lab(), tvm.digest()
    first = run(lab, tvm)
    assert (first.json["verdict"], first.json["build"]) == ("passed", "full")
    assert printed(first) == "sort=ON cuda=OFF type=Release llvm_visible=False"
    assert tvm.digest() == before

    python = tvm.commit(PYTHON_BUG)
    second = run(lab, tvm).json
    assert (second["outcome"]["type"], second["build"]) == ("ValueError", "reused")
    facts = {"version": "0.8.dev0", "commit": python, "built_from": tvm.first}
    assert second["environment"]["tvm"] == facts
    assert len(list(lab.home.glob("builds/*"))) == 1

    native = tvm.commit({**CPP_BUG, "src/pass/pass_1.cc": None})
    third = run(lab, tvm).json
    assert (third["outcome"]["type"], third["build"]) == ("TVMError", "incremental")
    log = max(lab.home.glob("builds/*/build.log"), key=os.path.getmtime).read_text()
    assert log.count("Building CXX") == 1

    hint = SourceOptions(library_from=tvm.first)
    trial = Trial(load_target(lab.script(SCRIPT)), tvm=native, source=hint)
    hinted = run_trial(trial, Settings(home=lab.home, repo=str(tvm.path)))
    assert (hinted.outcome.type, hinted.build) == ("ValueError", "reused")


@pytest.mark.docker
def test_a_broken_tree_gives_its_first_error_until_a_pin_mends_it(new_lab, tvm):
    lab = new_lab()
    tvm.commit(BUILD_BREAK)
    broken, again = run(lab, tvm), run(lab, tvm)
    assert (broken.code, broken.json["verdict"]) == (3, "unbuildable")
    assert ": src/pass/broken.cc:1:23: error: " in broken.json["reason"]
    assert again.json["reason"] == broken.json["reason"]
    assert "Building TVM" in broken.stderr and "Building TVM" not in again.stderr

    options = '{ CMAKE_CXX_FLAGS = "-Dundeclared_name=1", USE_SORT = false }'
    pins = f'[pins]\ntvm = "main"\nllvm_link = "shared"\ncmake_options = {options}'
    folder = case(lab, f'{pins}\n[signature]\noutput = "sort=OFF .* llvm_visible=True"')
    confirmed = lab("confirm", folder, "--repo", tvm.path)
    assert confirmed.code == 0, confirmed.stdout
    assert load_target(folder).spec.confirmed.tvm == tvm.head


@pytest.mark.docker
def test_a_build_that_the_machine_broke_is_an_error_and_is_not_remembered(new_lab, tvm):
    lab = new_lab()
    compile_nothing = "g++ -x c++ -S /dev/null"
    faults = {
        "disk is full": f"{compile_nothing} -o /dev/full",
        "out of memory": f'{compile_nothing} -wrapper "timeout,-s9,0.01,sh,-c,sleep 9"',
    }
    for cause, command in faults.items():
        tvm.commit(with_build_step(command))
        result = run(lab, tvm)
        assert result.code == 4
        assert cause in result.json["error"]["message"]
    assert read_records(lab.home) == []


@pytest.mark.docker
def test_builds_are_shared_and_checked_and_edits_stay_private(new_lab, tvm, tmp_path):
    one, other = (new_lab().using(LAB_CACHE=tmp_path / "shared") for _ in range(2))
    assert run(one, tvm).json["build"] == "full"
    assert run(other, tvm).json["build"] == "reused"
    assert not list(other.home.glob("used/tree-*"))

    for archive in [*one.home.glob("builds/*/*.zst"), *tmp_path.glob("shared/*/*/*.piece")]:
        archive.write_bytes(archive.read_bytes()[:-1])
    mended = run(one, tvm)
    assert (mended.json["verdict"], mended.json["build"]) == ("passed", "incremental")
    assert "is damaged" in mended.stderr and "recorded hash" in mended.stderr

    (tvm.path / "src/runtime/add.cc").write_text(CPP_BUG["src/runtime/add.cc"])
    before = tvm.digest()
    edited = run(one, tvm, tvm.path).json
    assert (edited["outcome"]["type"], edited["build"]) == ("TVMError", "full")
    assert tvm.digest() == before
    assert len(list(tmp_path.glob("shared/builds/*"))) == 1
    # The same change, once published, does not take the private build for its own.
    tvm.commit(CPP_BUG)
    assert run(one, tvm).json["build"] == "incremental"

    tvm.git("switch", "--quiet", "-c", "fork")
    assert run(one, tvm, tvm.commit({"src/fork.h": ""})).json["build"] == "incremental"
    assert len(list(tmp_path.glob("shared/builds/*"))) == 2


def test_a_kill_in_the_middle_of_a_build_costs_only_the_tree(lab, new_lab, tvm, runtime):
    # The local toolchain is part of the state, so that runtime keeps the one that tests share.
    lab = (new_lab() if runtime == "docker" else lab).using(LAB_RUNTIME=runtime)
    mark = uuid.uuid4().hex
    tvm.commit({"src/mark.h": mark})
    assert run(lab, tvm).json["verdict"] == "passed"

    slow = tvm.commit(with_build_step("sleep 600"))
    known = set(lab.home.glob("builds/*/build.log"))
    process = lab.start("run", lab.script(SCRIPT), "--repo", tvm.path, "--tvm", slow)
    try:
        wait_for(
            lambda: any(
                "lab: compile" in log.read_text()
                for log in set(lab.home.glob("builds/*/build.log")) - known
            ),
            "the build",
        )
    finally:
        process.send_signal(signal.SIGKILL)
        process.communicate()

    tvm.commit({**tvm_trees.files("2021"), **CPP_BUG})
    after = run(lab, tvm).json
    assert (after["outcome"]["type"], after["build"]) == ("TVMError", "full")
    assert slow not in {record.commit for record in read_records(lab.home)}


def test_with_upstream_out_of_reach_a_case_says_what_to_do(lab, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/tvm"
        config = lab.script(f'[url "{url}"]\ninsteadOf = {UPSTREAM}\n', "gitconfig")
        lab = lab.with_home(tmp_path / "home").using(GIT_CONFIG_GLOBAL=config, no_proxy="127.0.0.1")
        result = lab("run", "case-6432")
    assert result.code == 4
    assert "out of reach" in result.stderr and "--repo" in result.stderr
