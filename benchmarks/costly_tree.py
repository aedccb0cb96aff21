"""A generated TVM whose files cost what the real ones do.

Each includes the real headers of the apache-tvm and apache-tvm-ffi wheels, declares objects with
reflection, and registers typed functions over containers, as TVM's passes do. The headers go only
into the temporary repository.
"""

import json
import re
import subprocess
import sys
import uuid
import zipfile

from lab.case.lookup import find_case
from lab.net.download import Download, fetch
from lab.net.index import wheel_url
from lab.settings import load_settings
from lab.trial import Trial
from lab.trial.planning import draft_spec
from tests.support import tvm_trees
from tests.support.tvm_repo import SCRIPT, TvmRepo

RELEASE = "0.26.0"
HEADER = "include/tvm/ir/expr.h"
# In percent of TVM's commits: half are native, and one in 14 recompiles most files.
KINDS = {"header": 7, "source": 43, "python": 28, "docs": 22}
COMMON = """\
#pragma once
#include <tvm/ffi/container/array.h>
#include <tvm/ffi/container/map.h>
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/container/variant.h>
#include <tvm/ffi/extra/module.h>
#include <tvm/ffi/reflection/registry.h>
#include <tvm/runtime/base.h>
#include <tvm/runtime/logging.h>
#include <tvm/salt.h>

constexpr int kIr = {revision};
"""
UNIT = """\
#include <tvm/ir/expr.h>

namespace pass_{index} {{
using namespace tvm::ffi;
{kinds}
}}  // namespace pass_{index}

static int {helper}() {{ return kIr; }}

int Pass{index}() {{
  int total = {helper}();
  {more}
  return total;
}}
"""
KIND = """
struct Node{n} : Object {{
  String name;
  Array<String> axes;
  Map<String, Any> attributes;
  Optional<Tensor> value;
  TVM_FFI_DECLARE_OBJECT_INFO_FINAL("pass_{index}.Node{n}", Node{n}, Object);
}};
struct Ref{n} : ObjectRef {{
  TVM_FFI_DEFINE_OBJECT_REF_METHODS_NULLABLE(Ref{n}, ObjectRef, Node{n});
}};
void Register{n}() {{
  reflection::ObjectDef<Node{n}>()
      .def_ro("name", &Node{n}::name)
      .def_ro("axes", &Node{n}::axes)
      .def_ro("attributes", &Node{n}::attributes)
      .def_ro("value", &Node{n}::value);
  reflection::GlobalDef().def("pass_{index}.Group{n}", [](Array<Ref{n}> nodes, int64_t least) {{
    Map<String, Array<Ref{n}>> groups;
    for (const Ref{n}& node : nodes) {{
      TVM_FFI_ICHECK_GE(static_cast<int64_t>(node->axes.size()), least) << node->name;
      Array<Ref{n}> group = groups.Get(node->name).value_or(Array<Ref{n}>());
      group.push_back(node);
      groups.Set(node->name, group);
    }}
    return groups;
  }});
}}
"""


class CostlyRepo(TvmRepo):
    """Dated 2026, and so built as C++20. No cache has seen any of its files."""

    def __init__(self, path, units):
        super().__init__(path, units=0)
        self._units = units
        self.set_day(tvm_trees.DAYS["2026"])
        cmake = (self.path / "CMakeLists.txt").read_text().replace("STANDARD 14", "STANDARD 20")
        files = headers()
        # Nothing calls the passes, so the library only has to load, and not to work.
        names = sorted(set(re.findall(r"\b(TVMFFI\w+)\(", files["include/tvm/ffi/c_api.h"])))
        files["src/runtime/ffi.cc"] = "".join(
            f'extern "C" int {name}() {{ return 0; }}\n' for name in names
        )
        files["CMakeLists.txt"] = cmake
        # In the code itself, since ccache ignores a macro that nothing uses.
        files["include/tvm/salt.h"] = f"#pragma once\nstruct Salt{uuid.uuid4().hex};\n"
        files |= {unit_path(index): unit(index) for index in range(units)}
        self.commit(files | header(0))

    def _harmless(self, chance):
        (kind,) = chance.choices(list(KINDS), list(KINDS.values()))
        index, revision = chance.randrange(self._units), self._count
        return {
            "header": header(revision),
            "source": {unit_path(index): unit(index, revision)},
            "python": {f"python/tvm/contrib/tool_{index}.py": f"REVISION = {revision}\n"},
            "docs": {"docs/index.rst": f"Manual, revision {revision}\n"},
        }[kind]


def headers():
    """The files under include/ in the two wheels."""
    settings = load_settings()
    spec = draft_spec(Trial(find_case("case-20117", settings), tvm=RELEASE), settings)
    downloads = [
        Download(f.filename, f.sha256, f.size, lambda f=f: wheel_url(settings, f.name, f.filename))
        for f in spec.lock.tvm
    ]
    found = {}
    for path in fetch(settings, downloads, "the wheels"):
        with zipfile.ZipFile(path) as wheel:
            for name in wheel.namelist():
                inside = name.partition("/")[2]
                if inside.startswith(("include/tvm/", "include/dlpack/")) and name.endswith(".h"):
                    found[inside] = wheel.read(name).decode()
    return found


def header(revision):
    return {HEADER: COMMON.format(revision=revision)}


def unit(index, revision=0):
    """A revision changes the size of the code, as real edits do, and so moves what follows it."""
    body = "".join(KIND.format(index=index, n=n) for n in range(2))
    more = f"total = total * 31 + {revision}; " * (1 + revision % 7)
    # As in TVM, some files have helpers of the same name, and cannot be compiled together.
    helper = "Start" if index % 6 == 0 else f"Start{index}"
    return UNIT.format(index=index, kinds=body, more=more, helper=helper)


def unit_path(index):
    return f"src/pass/pass_{index}.cc"


def lab(*arguments, env=None, program=None):
    """The JSON of a command that ends well. `program` is another installation's `lab`."""
    start = [program] if program else [sys.executable, "-m", "lab"]
    command = [*start, *map(str, arguments), "--json"]
    done = subprocess.run(command, capture_output=True, text=True, env=env)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


def compiled(answer):
    """How many builds a bisect made."""
    return sum(x["build"] in ("full", "incremental") for x in answer["steps"] + answer["hints"])


def install_tools(folder, runtime, program=None):
    """Installs g++ and clang by building a tree with no costly file. Returns the script to run."""
    repo, script = CostlyRepo(folder / f"tools-{uuid.uuid4().hex}" / "tvm", 0), folder / "repro.py"
    script.write_text(SCRIPT)
    where = ("--repo", repo.path, "--tvm", repo.head, "--runtime", runtime)
    lab("run", script, *where, "--profile", "quick", program=program)
    return script
