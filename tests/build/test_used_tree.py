"""A build in a used tree, or through ccache, behaves as one in a new tree."""

import json
import tempfile
import uuid
from pathlib import Path

import hypothesis
import pytest
from hypothesis import strategies as st

from tests.support import tvm_trees
from tests.support.cli import lab_in
from tests.support.tvm_repo import TvmRepo

CMAKE = tvm_trees.files("2021")["CMakeLists.txt"]
# In the order in which the sources' includes look, and then a folder that no fingerprint covers.
FOLDERS = ["src/pass", "first", "second", "apps/last"]
SEARCHED = "include_directories(first second apps/last fallback)\nadd_library(tvm SHARED"
SOURCES = {
    "quoted": '#include "a.h"\n#define VALUE A\n',
    "angled": "#include <a.h>\n#include <sub/b.h>\n#define VALUE (A * 100 + B)\n",
    "nested": '#include "outer.h"\n#define VALUE B\n',
    "probing": '#if __has_include("c.h")\n#include "c.h"\n#else\n#define C -1\n#endif\n'
    "#define VALUE C\n",
    "by_macro": '#define HEADER "a.h"\n#include HEADER\n#define VALUE A\n',
}
START = {
    "CMakeLists.txt": CMAKE.replace("add_library(tvm SHARED", SEARCHED),
    "fallback/a.h": "#pragma once\n#define A 0\n",
    "fallback/sub/b.h": "#pragma once\n#define B 0\n",
    "fallback/outer.h": '#pragma once\n#include "sub/b.h"\n',
    **{
        f"src/pass/{name}.cc": f'{text}extern "C" int {name}() {{ return VALUE; }}\n'
        for name, text in SOURCES.items()
    },
}
# It compiles the checkout that it is given with plain g++, and asks both libraries.
COMPARE = f"""\
import ctypes, subprocess, tvm
names = {list(SOURCES)}
folders = ["-Itree/" + name for name in "first second apps/last fallback".split()]
sources = ["tree/src/pass/%s.cc" % name for name in names]
subprocess.check_call(["g++", "-shared", "-fPIC", "-o", "new.so"] + folders + sources)
used, new = ([getattr(x, name)() for name in names] for x in (tvm.LIB, ctypes.CDLL("./new.so")))
assert used == new, (used, new)
"""
edits = st.dictionaries(
    st.tuples(st.sampled_from(FOLDERS), st.sampled_from(["a.h", "sub/b.h", "c.h"])),
    st.none() | st.integers(1, 3),
    min_size=1,
    max_size=2,
)


def files_of(edit):
    return {
        f"{folder}/{name}": value and f"#pragma once\n#define {Path(name).stem.upper()} {value}\n"
        for (folder, name), value in edit.items()
    }


@pytest.mark.integration
@pytest.mark.parametrize("profile", ["release", "quick"])
@pytest.mark.parametrize("examples", [1, pytest.param(12, marks=pytest.mark.slow)])
def test_at_every_step_the_library_behaves_as_one_built_afresh(profile, examples):
    @hypothesis.settings(max_examples=examples, phases=["explicit", "generate"])
    @hypothesis.given(st.lists(edits, min_size=3, max_size=8))
    @hypothesis.example(
        [{("second", "a.h"): 1}, {("src/pass", "a.h"): 2, ("apps/last", "c.h"): 1},
         {("apps/last", "sub/b.h"): 3}, {("src/pass", "a.h"): None, ("first", "c.h"): 2}]
    )  # fmt: skip
    def check(steps):
        with tempfile.TemporaryDirectory() as folder:
            lab, tvm = lab_in(Path(folder)), TvmRepo(Path(folder, "tree"))
            start = START | {"src/mark.h": f"// {uuid.uuid4()}\n"}
            flags = ("--repo", tvm.path, "--file", "tree", "--runtime", "local", "--json")
            for files in (start, *map(files_of, steps)):
                where = ("--tvm", tvm.commit(files), "--profile", profile)
                result = lab("run", lab.script(COMPARE), *where, *flags).json
                assert result.get("verdict") == "passed", json.dumps([files, result])

    check()


def test_a_file_that_cmake_reads_by_itself_counts(build):
    reading = 'file(STRINGS docs/level.txt level)\nadd_definitions("-DLEVEL=${level}")\nadd_library'
    files = {"CMakeLists.txt": CMAKE.replace("add_library", reading), "docs/level.txt": "1\n"}
    files["src/pass/level.cc"] = 'extern "C" int Level() { return LEVEL; }\n'
    script = "import tvm\nassert tvm.LIB.Level() == {}"
    assert build(files, script=script.format(1))[0]["verdict"] == "passed"
    assert build({"docs/level.txt": "2\n"}, script=script.format(2))[0]["verdict"] == "passed"


def test_a_build_that_failed_for_a_file_outside_the_fingerprint_is_tried_again(build):
    files = {"src/pass/uses.cc": '#include "../../apps/used.h"\n', "apps/used.h": "#error\n"}
    assert build(files)[0]["verdict"] == "unbuildable"
    assert build({"apps/used.h": "\n"})[0]["verdict"] == "passed"


def test_an_edit_of_a_source_that_is_not_compiled_costs_no_build(build, fresh):
    unused = "src/runtime/hexagon/device.cc"
    first, _, _ = build({unused: "int Device() { return 1; }\n"})
    second, _, _ = build({unused: "int Device() { return 2; }\n"})
    assert (second["verdict"], second["build"]) == ("passed", "reused")
    assert second["environment"]["tvm"]["built_from"] == first["ref"] != second["ref"]
    compiled = {unused: "\n", "src/pass/pass_0.cc": tvm_trees.unit(0, 5)}
    assert build(compiled)[0]["build"] == "incremental"
