"""A pin that is too new for a tree is replaced, and a range gets a toolchain that all accept."""

import datetime

import pytest
from packaging.version import Version

from lab.case.model import Case, CaseFile, Pins
from lab.project import toolchains
from lab.project.toolchains import Ceiling, shared_toolchain, toolchain_for
from lab.settings import Settings
from lab.trial import Trial
from lab.trial.resolving import resolve_trial
from tests.support import tvm_trees
from tests.support.tvm_repo import PYTHON_BUG, SCRIPT

RECENT = Pins(tvm="0.26.0", llvm="21", python="3.12", cuda="12.8")
CXX17 = {"CMakeLists.txt": tvm_trees.files("2021")["CMakeLists.txt"].replace("RD 14", "RD 17")}
# What stops a tree of 2024-04 with those pins.
OF_2024 = {
    "src/target/old.cc": "#include <llvm/Config/llvm-config.h>\n"
    'static_assert(LLVM_VERSION_MAJOR < 19, "");\n',
    "python/tvm/relay/__init__.py": "import sys\nassert sys.version_info < (3, 12)\n"
    "from . import frontend\n",
}


def tree_of(tvm, day, files=None):
    tvm.set_day(day)
    return tvm.commit({**CXX17, "docs/day": day, **(files or {})})


def requirements(tvm, tmp_path, own=RECENT, **given):
    case = Case("case", tmp_path, CaseFile(title="t", pins=own), {"repro.py": b""})
    settings = Settings(tmp_path / "home", repo=str(tvm.path))
    return resolve_trial(Trial(case, tvm.head, pins=Pins(**given)), settings).requirements()


def test_pins_that_are_too_new_are_replaced_as_deviations(tvm, tmp_path):
    tree_of(tvm, "2024-04-13")
    found = requirements(tvm, tmp_path)
    replaced = {each.pin: each.used for each in found.deviations}
    assert replaced == {"llvm": "15", "python": "3.10", "cuda": "12.4"}
    assert "llvmdev=15" in found.request.conda
    assert (found.request.python, found.request.cuda) == ("3.10", "12.4")


def test_a_pin_that_the_tree_accepts_or_that_the_user_gives_is_kept(tvm, tmp_path):
    tree_of(tvm, "2024-04-13")
    assert "llvmdev=21" in requirements(tvm, tmp_path, llvm="21").request.conda
    tree_of(tvm, "2025-09-01")
    assert requirements(tvm, tmp_path).deviations == ()


def test_the_commit_that_lifted_a_ceiling_decides_on_a_branch_that_lacks_it(
    tvm, opened, monkeypatch
):
    fork = tree_of(tvm, "2024-07-01")
    lifting = tree_of(tvm, "2024-07-10")
    tvm.git("switch", "-c", "release", fork)
    late = tree_of(tvm, "2024-08-01")
    ceiling = Ceiling("llvm", "19", datetime.date(2024, 7, 10), lifting[:10])
    monkeypatch.setattr(toolchains, "ceilings", lambda: [ceiling])
    repo = opened(tvm.path)
    repo.resolve("release")
    found = [toolchain_for(repo, commit).too_new for commit in (fork, lifting, late)]
    assert found == [(("llvm", "19"),), (), (("llvm", "19"),)]


def test_a_range_gets_a_cuda_that_its_older_kernels_compile_with(tvm, opened):
    ends = [tree_of(tvm, "2024-07-21"), tree_of(tvm, "2025-04-19")]
    repo = opened(tvm.path)
    repo.resolve("main")
    assert toolchain_for(repo, ends[1]).cuda == "12.8"
    assert shared_toolchain(repo, ends).cuda == "12.4"


@pytest.mark.parametrize("row", toolchains.table(), ids=lambda row: row.name)
def test_no_ceiling_excludes_a_period_from_its_own_toolchain(row):
    holding = (ceiling for ceiling in toolchains.ceilings() if row.since <= ceiling.until)
    assert [x for x in holding if Version(row.versions[x.pin]) >= Version(x.below)] == []


def test_a_tree_that_names_numpys_alias_behind_a_check_takes_numpy_2(tvm, tmp_path):
    guarded = "import numpy as np\nif np.__version__.startswith('1.'):\n    FLOAT = np.float_\n"
    tree_of(tvm, "2024-08-01", {"python/tvm/_ffi/runtime_ctypes.py": guarded})
    assert "numpy<2" not in requirements(tvm, tmp_path).request.ceilings


@pytest.mark.slow
def test_a_case_with_recent_pins_is_bisected_back_to_a_tree_of_2024(lab, tvm):
    good = tree_of(tvm, "2024-04-13", OF_2024)
    commits = tvm.grow(4, plant={2: PYTHON_BUG})
    modern = {"src/target/old.cc": None, "python/tvm/relay/__init__.py": "from . import frontend\n"}
    bad = tree_of(tvm, "2025-09-01", modern)
    lab.script(
        f'title = "t"\n[pins]\ntvm = "{bad}"\nllvm = "21"\npython = "3.12"', "case/case.toml"
    )
    lab.script(SCRIPT, "case/repro.py")
    flags = ("--repo", tvm.path, "--runtime", "local", "--json")
    answer = lab("bisect", "case", "--good", good, "--bad", bad, *flags, timeout=3000).json
    assert (answer["status"], answer["after"]["commit"]) == ("found", commits[2])
    assert {text.partition(":")[0] for text in answer["deviations"]} >= {"llvm", "python"}
