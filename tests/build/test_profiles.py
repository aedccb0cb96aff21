"""The quick and debug profiles, and what any build may see. All in the local runtime."""

import uuid
from dataclasses import replace
from pathlib import Path

import pytest

from lab.build import timing
from lab.build.inventory import Inventory
from lab.case.lookup import load_target
from lab.environment.source.options import SourceOptions
from lab.project.repository import Repository
from lab.runtime import bubblewrap
from lab.trial import Trial
from lab.trial.planning import draft_spec
from tests.support import tvm_trees
from tests.support.tvm_repo import BUILD_BREAK, SCRIPT

HEADER = "include/tvm/ir/expr.h"
CMAKE = tvm_trees.files("2021")["CMakeLists.txt"]
TELL = f"{SCRIPT}print(*(getattr(tvm.LIB, '_Z5Pass%dv' % i)() for i in range(4)))"


def printed(result):
    assert result["verdict"] == "passed", result
    return Path(result["log"]).read_text().strip()


def test_a_precompiled_header_follows_its_sources_and_ccache_still_hits(
    build, fresh, lab, settings
):
    # Pass0 has the header only if it is precompiled for the folder.
    salt = f"// {uuid.uuid4()}\n"
    lean = "#ifdef __clang__\nint Pass0() { return kIr; }\n#endif\n"
    result, first, _ = build(
        {HEADER: tvm_trees.header(1) + salt, "src/pass/pass_0.cc": lean}, script=TELL
    )
    assert (printed(result), first.compiler) == ("1 1 1 1", "clang")
    result, second, log = build({HEADER: tvm_trees.header(2) + salt}, script=TELL)
    assert printed(result) == "2 2 2 2" and "refused" not in log
    result, third, _ = build({HEADER: tvm_trees.header(1) + salt, "src/new.h": ""}, script=TELL)
    assert printed(result) == "1 1 1 1"
    assert second.timing.share > 0 == third.timing.share

    settings = replace(settings, repo=str(fresh.path))
    trial = Trial(load_target(lab.script(SCRIPT)), tvm=fresh.head, source=SourceOptions("quick"))
    recipe, repository = (
        draft_spec(trial, settings).recipe,
        Repository(settings.home, str(fresh.path)),
    )
    inventory = Inventory(settings, repository)
    assert inventory.find(recipe, third.fingerprint) == third
    assert inventory.find(replace(recipe, profile="release"), third.fingerprint) is None
    share = inventory.includes(recipe).share
    assert 0 == share(["README.md"]) < share(["src/pass/pass_1.cc"]) <= share([HEADER]) < 1
    expected = timing.estimate_build_time(settings.home, repository, fresh.head, "quick", None)
    assert expected.full > expected.least > 0


def test_a_file_falls_back_to_plain_clang_and_then_to_gcc(build):
    files = {
        HEADER: "#pragma once\n#ifndef N\n#define N 0\n#endif\nconst int kIr = N;\n",
        "src/pass/pass_0.cc": "static int kIr = 5;\nint Pass0() { return kIr; }\n",
        "src/pass/pass_1.cc": "#ifdef __clang__\n#error\n#endif\nint Pass1() { return 6; }\n",
        # With the folder's header first, this macro would come too late, and no error would tell.
        "src/pass/pass_2.cc": "#define N 7\n" + tvm_trees.unit(2),
        "src/pass/pass_4.cc": tvm_trees.unit(4),
    }
    result, record, log = build(files, script=TELL)
    assert (printed(result), record.compiler) == ("5 6 7 0", "clang and g++")
    assert "prefix refused CMakeFiles/tvm.dir/src/pass/pass_0" in log
    assert "alone refused CMakeFiles/tvm.dir/src/pass/pass_0" not in log

    result, record, log = build(BUILD_BREAK)
    assert result["verdict"] == "unbuildable"
    assert record.error.startswith("src/pass/broken.cc:1:23: error: ")


def test_a_tree_that_loads_only_when_optimised_falls_back_to_gcc(build):
    source = "int Missing();\nstatic int Never() { return 0; }\n"
    source += "int Pass0() { return Never() ? Missing() : 3; }\n"
    result, record, _ = build({"src/pass/pass_0.cc": source}, script=TELL)
    assert (printed(result), record.compiler, record.profile) == ("3 0 0 0", "g++", "quick")


def test_a_debug_build_has_its_sources_where_its_symbols_say(build):
    script = f"""{SCRIPT}
library = open(tvm.ROOT + "/build/libtvm.so", "rb").read()
assert b"/opt/lab/tvm/build\\0" in library and b".debug_info" in library
print(open(tvm.ROOT + "/build/../src/runtime/add.cc").read())
"""
    result, _, _ = build({"docs/a": ""}, "debug", script)
    assert printed(result) == tvm_trees.ADD.strip()


def test_the_build_finds_nothing_of_the_hosts(build):
    looking = """
find_program(program whoami)
find_file(release os-release PATHS /etc /usr/lib)
find_library(library libc.so.6 PATHS /usr/lib64 /usr/lib/x86_64-linux-gnu NO_DEFAULT_PATH)
find_path(own llvm/Config/llvm-config.h)
execute_process(COMMAND whoami --version RESULT_VARIABLE ran)
set(all "${program} ${release} ${library} ${own} ${ran}")
string(REGEX REPLACE "[^ ]*/toolchain-[^ ]*" "own" all "${all}")
message(STATUS "Found: ${all}")
"""
    _, _, log = build({"CMakeLists.txt": f"{CMAKE}{looking}# {uuid.uuid4()}\n"}, "release")
    assert "Found: program-NOTFOUND release-NOTFOUND library-NOTFOUND own No such file" in log

    naming = '#include "/dev/null"\n'
    result, record, _ = build({"src/pass/host.cc": naming}, "release")
    assert "this machine's /dev/null" in result["error"]["message"] and record is None


@pytest.mark.skipif(not Path("/usr/include/stdio.h").exists(), reason="the host has no headers")
def test_the_hosts_headers_are_hidden(build):
    if not bubblewrap.available():
        pytest.skip("no bubblewrap")
    source = '#if __has_include("/usr/include/stdio.h")\n#error\n#endif\n'
    assert build({"src/pass/host.cc": source})[0]["verdict"] == "passed"


def test_a_library_that_cannot_load_beside_the_main_one_does_not_spoil_a_quick_build(build):
    registers = (
        '#include <cstdlib>\nstatic int once = std::getenv("REGISTERED") ? (std::abort(), 0) : '
        'setenv("REGISTERED", "1", 1);\n'
    )
    cmake = CMAKE + "add_library(tvm_ffi SHARED src/ffi/registry.cc)\n"
    result, record, log = build({"CMakeLists.txt": cmake, "src/ffi/registry.cc": registers})
    assert (result["verdict"], record.compiler) == ("passed", "clang"), log


def test_a_quick_build_has_room_for_its_larger_frames(build):
    deep = (
        'extern "C" long Depth(long n) {\n  if (n == 0) return 0;\n'
        "  long unused[64];\n  (void)unused;\n  return 1 + Depth(n - 1);\n}\n"
    )
    script = "import tvm\nassert tvm.LIB.Depth(50000) == 50000"
    for profile in ("release", "quick"):
        result, _, _ = build({"src/pass/deep.cc": deep}, profile, script)
        assert result["verdict"] == "passed"


def test_files_that_clash_in_a_unit_are_split_once_and_a_new_file_moves_no_other(build):
    folder = f"src/many_{uuid.uuid4().hex[:8]}"

    def source(index, value=1):
        helper = "Same" if index < 2 else f"Own{index}"
        own = f"static int {helper}() {{ return {value}; }}\n"
        return f"{own}int Many{index}() {{ return {helper}(); }}\n"

    total = f"{SCRIPT}print(sum(getattr(tvm.LIB, '_Z5Many%dv' % i)() for i in range(10)))"
    files = {f"{folder}/{index}.cc": source(index) for index in range(10)}
    files |= {f"src/pass/more_{index}.cc": source(index + 10) for index in range(40)}
    result, record, log = build(files, script=total)
    assert (printed(result), record.compiler, log.count("will be split")) == ("10", "clang", 1)

    result, record, log = build({f"{folder}/0.cc": source(0, 5)}, script=total)
    assert (printed(result), "will be split" in log) == ("14", False)
    _, record, _ = build({"src/pass/more_new.cc": source(99)})
    assert 0 < record.timing.share < 0.5
