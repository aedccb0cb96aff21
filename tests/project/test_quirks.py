"""Each quirk, on a tree that has its sign: in the plan, and in a real build."""

import pytest

from lab.case.load import load_case
from lab.project import needs, quirks
from lab.project.needs import read_needs
from lab.project.toolchains import shared_toolchain
from lab.settings import Settings
from lab.trial import Trial
from lab.trial.resolving import resolve_trial
from tests.support import tvm_traits
from tests.support.tvm_repo import PYTHON_BUG, SCRIPT, TvmRepo
from tests.support.tvm_traits import TRAITS, Trait


def planned(tvm, case, home):
    needs._of_tree.cache_clear()
    resolved = resolve_trial(
        Trial(load_case(case), tvm.head), Settings(home=home, repo=str(tvm.path))
    )
    request = resolved.requirements().request
    found = read_needs(resolved.tvm.repository, tvm.head)
    needs._of_tree.cache_clear()
    return f"{request} {request.ceilings} {found.variables} {found.home_files}"


def run(lab, tvm, case, *options):
    flags = ("--repo", tvm.path, "--json", *(options or ("--tvm", "main")))
    result = lab("run", case, *flags, timeout=3000).json
    assert result.get("verdict") == "passed", result
    return result


@pytest.mark.parametrize("name", [row.name for row in quirks.rows()])
def test_a_quirk_changes_the_plan_of_a_tree_with_its_sign(name, tmp_path, monkeypatch):
    tvm, case = TRAITS[name].make(tmp_path)
    assert TRAITS[name].planned in planned(tvm, case, tmp_path / "home")
    others = [row for row in quirks.rows() if row.name != name]
    monkeypatch.setattr(quirks, "rows", lambda: others)
    assert TRAITS[name].planned not in planned(tvm, case, tmp_path / "home")


def test_a_tree_with_no_sign_gets_no_quirk(tvm, opened):
    near_misses = {
        "python/tvm/_ffi/runtime_ctypes.py": "# np.float_ is gone\nFLOAT = np.float64\n",
        "python/tvm/relay/frontend/pytorch.py": "INDEX = np.int64\n",
        "python/tvm/auto_scheduler/model.py": "def fit():\n    import xgboost\n",
    }
    tvm.commit(near_misses)
    repo = opened(tvm.path)
    found = read_needs(repo, repo.resolve("main").hash)
    assert {quirk.name for quirk in found.quirks} == {"cxx-standard", "cmake-declared"}


def test_a_range_has_what_only_its_middle_or_a_merged_branch_needs(tvm, opened):
    middle = {**TRAITS["antlr"].files, **TRAITS["numpy-int-alias"].files}
    tvm.commit(middle)
    tvm.commit(dict.fromkeys(middle))
    tvm.git("switch", "-c", "side")
    tvm.commit({"python/tvm/hybrid.py": "from typed_ast import ast3\n"})
    side = tvm.commit({"python/tvm/hybrid.py": None})
    tvm.git("switch", "main")
    tvm.commit({}, merge=side)
    repo = opened(tvm.path)
    held = shared_toolchain(repo, [tvm.first, repo.resolve("main").hash])
    assert (held.packages, held.ceilings) == (("numpy", "typed-ast"), ("numpy<1.24",))
    assert held.tools == ("antlr-python-runtime=4.7.2",)


def test_a_range_up_to_the_ffi_has_its_cython(tmp_path, opened):
    tvm = TvmRepo(tmp_path / "tvm", "2025")
    tvm.set_day("2026-08-01")
    tvm.commit(tvm.add_submodules({"3rdparty/tvm-ffi": {"pyproject.toml": ""}}))
    repo = opened(tvm.path)
    tools = shared_toolchain(repo, [tvm.first, repo.resolve("main").hash]).tools
    assert [tool for tool in tools if "cython" in tool] == ["cython>=3.2.8"]


def test_a_release_of_2020_on_a_tree_of_2019_is_never_held_on_llvm_10(tmp_path, opened):
    tvm, _ = TRAITS["cxx-standard"].make(tmp_path)
    old = tvm.head
    tvm.set_day("2020-10-02")
    tvm.commit({"CMakeLists.txt": 'set(CMAKE_CXX_FLAGS "-std=c++14")\n'})
    repo = opened(tvm.path)
    assert shared_toolchain(repo, [old, repo.resolve("main").hash]).llvm == "8"


def test_the_wheels_get_the_ffis_variable_only_beside_torch():
    assert quirks.wheel_variables(["numpy"]) == {}
    assert quirks.wheel_variables(["torch"]) == {"TVM_FFI_DISABLE_TORCH_C_DLPACK": "1"}


@pytest.mark.docker
def test_a_version_with_no_tag_runs_with_its_tuning_logs_and_says_so(lab, tmp_path):
    tvm, case = TRAITS["tuning-logs"].make(tmp_path)
    result = run(lab, tvm, case, "--tvm", "0.8.dev0")
    assert (result["ref"], result["environment"]["tvm"]["version"]) == (tvm.head, "0.8.dev0")
    assert {"tvm", "tuning logs"} <= {deviation["pin"] for deviation in result["deviations"]}


@pytest.mark.slow
@pytest.mark.docker
@pytest.mark.parametrize("name", TRAITS)
def test_a_tree_with_the_trait_builds_and_runs(name, lab, tmp_path):
    run(lab, *TRAITS[name].make(tmp_path))


@pytest.mark.slow
@pytest.mark.docker
def test_cython_in_the_toolchain_is_not_run_on_a_tree_with_a_ctypes_binding(lab, tmp_path):
    files = {
        "python/tvm/_ffi/_ctypes/base.py": "",
        "python/tvm/_ffi/core.py": "",
        "python/tvm/_ffi/core.pyx": "No Cython translates this.\n",
    }
    trait = Trait("2025", "", files, pins='conda = ["cython=3.0", "setuptools"]')
    run(lab, *trait.make(tmp_path))


@pytest.mark.slow
@pytest.mark.docker
def test_a_tree_that_reads_a_generated_version_reports_its_tag(lab, tmp_path):
    tvm, case = Trait("2026", "", script="assert tvm.__version__ == '0.28.0'\n").make(tmp_path)
    tvm.git("tag", "v0.28.0")
    assert run(lab, tvm, case)["environment"]["tvm"]["version"] == "0.28.0"


@pytest.mark.slow
@pytest.mark.docker
def test_a_bisect_from_before_numpy_2_to_after_it_names_the_culprit(lab, tmp_path):
    tvm, _ = Trait("2025", "", tvm_traits.FLOAT_ALIAS, day="2024-06-02").make(tmp_path)
    commits = [tvm.head, *tvm.grow(6, plant={3: PYTHON_BUG})]
    tvm.set_day("2025-05-20")
    tvm.commit({"python/tvm/_ffi/runtime_ctypes.py": "FLOAT = float\n"})
    ends = ("--good", commits[0], "--bad", tvm.head)
    found = lab(
        "bisect", lab.script(SCRIPT), "--repo", tvm.path, *ends, "--json", timeout=3000
    ).json
    assert (found["status"], found["after"]["commit"]) == ("found", commits[4])
