"""No shortcut changes the answer of a bisect. The histories and their builds are real."""

import json
import re
import signal
import uuid
from pathlib import Path

import pytest

from tests.support import tvm_trees
from tests.support.cli import finish, read_until
from tests.support.tvm_repo import CPP_BUG, SCRIPT
from tests.support.versions import HASTY

ADD = "src/runtime/add.cc"
OPS = "python/tvm/ops.py"


def add_that_fails_if(condition, opening=""):
    return {ADD: opening + tvm_trees.ADD.replace("return 0", f"return {condition}")}


ONLY_GCC = "#ifdef __clang__\nconst int kGcc = 0;\n#else\nconst int kGcc = 1;\n#endif\n"


@pytest.fixture
def history(lab, tvm):
    """Grows six commits, and gives them with a way to bisect from the first to the last."""

    def grow(plant, script=SCRIPT, name="script.py"):
        tvm.commit({"src/mark.h": f"// {uuid.uuid4()}\n"})
        commits = tvm.grow(6, plant=plant)
        ends = ("--good", commits[0], "--bad", commits[-1])
        path = lab.script(script, name)
        return commits, ("bisect", path, "--repo", tvm.path, *ends, "--runtime", "local", *HASTY)

    return grow


def culprit(lab, commits, *command):
    done = lab(*command, "--json")
    assert done.json.get("status") == "found", done.stdout
    return commits.index(done.json["after"]["commit"])


def test_an_error_that_only_gcc_has_is_blamed_on_the_commit_that_brought_it_there(lab, history):
    commits, command = history({2: add_that_fails_if("kGcc", ONLY_GCC), 4: CPP_BUG})
    assert culprit(lab, commits, *command) == 2


def test_an_error_that_only_clang_has_is_blamed_on_nobody_unless_quick_is_asked_for(lab, history):
    commits, command = history({2: add_that_fails_if("!kGcc", ONLY_GCC), 4: CPP_BUG})
    assert culprit(lab, commits, *command) == 4
    quick = lab(*command, "--profile", "quick", "--json").json
    assert quick["after"]["commit"] == commits[2]
    assert any("quick builds alone" in note for note in quick["notes"])


def test_a_signature_is_learnt_on_a_release_build(lab, history):
    other = {"src/pass/other.cc": f'{ONLY_GCC}extern "C" int TVMSane() {{ return kGcc; }}\n'}
    first = "import tvm\nassert getattr(tvm.LIB, 'TVMSane', lambda: 1)(), 'only with clang'\n"
    commits, command = history({2: other, 4: CPP_BUG}, first + SCRIPT)
    answer = lab(*command, "--json").json
    assert answer["after"]["commit"] == commits[4]
    assert "operands of add" in answer["failure"]


def test_a_header_that_hides_another_is_the_culprit(lab, history):
    start = {"include/flag.h": "const int kBroken = 0;\n"}
    start |= add_that_fails_if("kBroken", '#include "flag.h"\n')
    hiding = {"src/runtime/flag.h": "const int kBroken = 1;\n"}
    reworded = add_that_fails_if("kBroken", '// Adds.\n#include "flag.h"\n')
    commits, command = history({0: start, 3: hiding, 5: reworded})
    assert culprit(lab, commits, *command) == 3


def test_a_header_outside_the_native_folders_is_the_culprit(lab, history):
    start = {"apps/flag.h": "const int kBroken = 0;\n"}
    start |= add_that_fails_if("kBroken", '#include "../../apps/flag.h"\n')
    after = {"src/pass/pass_0.cc": tvm_trees.unit(0, 7)}
    commits, command = history({0: start, 2: {"apps/flag.h": "const int kBroken = 1;\n"}, 3: after})
    assert culprit(lab, commits, *command) == 2


def test_a_skipped_test_does_not_clear_a_commit(lab, history):
    script = """\
import pytest
from tvm import ops
def test_import(): pass
def test_sum():
    if not ops.ENABLED: pytest.skip("no back end")
    assert ops.SUM == 5, "the sum is off"
"""
    states = {0: (True, 5), 1: (True, 6), 2: (False, 6), 5: (True, 6)}
    plant = {at: {OPS: "ENABLED, SUM = {}, {}\n".format(*state)} for at, state in states.items()}
    commits, command = history(plant, script, "test_sum.py")
    assert culprit(lab, commits, *command, "--match", "sum is off") == 1


def test_a_number_with_separators_or_in_another_unit_is_read_whole(lab, history):
    plant = {0: {OPS: "TOOK = '950.0 us'\n"}, 2: {OPS: "TOOK = '1,900.0 us'\n"}}
    plant[4] = {OPS: "TOOK = '1.9 ms'\n"}
    commits, command = history(plant, "from tvm import ops\nprint('took:', ops.TOOK)")
    assert culprit(lab, commits, *command, "--metric", "took") == 2


def test_the_likely_commit_is_kept_by_a_user_who_stops_before_its_proof(lab, history):
    commits, command = history({3: CPP_BUG})
    process = lab.start(*command)
    said = read_until(process, "report.md")
    process.send_signal(signal.SIGINT)
    assert finish(process).code == 130
    assert f"likely came with commit {commits[3][:10]}" in said
    file = Path(re.search(r"saved in (\S+)", said)[1])
    assert "not proved yet" in file.read_text()
    assert json.loads(file.with_suffix(".json").read_text())["report"]["status"] == "range"

    answer = lab(*command, "--resume", "--json").json
    assert (answer["status"], answer["suspects"][0]["evidence"]) == ("found", "quick")
    assert not file.exists()


def test_an_export_cites_only_a_bisect_with_the_same_arguments(lab, tvm, history):
    script = "import sys\nfrom tvm import ops\nassert sys.argv[1] not in ops.BROKEN, 'wrong'"
    states = {0: "", 2: "a", 4: "ab"}
    commits, command = history({n: {OPS: f"BROKEN = {x!r}\n"} for n, x in states.items()}, script)
    assert culprit(lab, commits, *command, "--arg", "a") == 2

    def issue(argument):
        where = ("--repo", tvm.path, "--tvm", commits[-1], "--runtime", "local")
        lab("export", command[1], *where, "--no-docker", "-o", argument, "--arg", argument)
        return (lab.cwd / argument / "issue.md").read_text()

    assert commits[2] in issue("a")
    assert "Bisected" not in issue("b")
