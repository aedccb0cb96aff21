"""The five cases whose TVM must be built. Its history is not at hand, so these tests check all
that comes before TVM, on a generated tree of each case's period."""

import pickle
import re
import shutil
from dataclasses import replace

import pytest

from lab.case.load import load_case
from lab.case.variants import variant_names, variant_of
from lab.project.repository import UPSTREAM
from lab.trial import Trial
from lab.trial.planning import stored_locks
from lab.trial.resolving import resolve_trial
from tests.support.cli import ROOT
from tests.support.onnx_models import RELU
from tests.support.tvm_repo import TvmRepo

PERIODS = {
    "case-6432": "2021",
    "case-8182": "2021",
    "case-9362": "2021",
    "case-18004": "2025",
    "case-onnx-input-name": "2019",
}
# Every front end ends the script, which shows that all before it has run.
FRONT_ENDS = """\
def from_pytorch(*args, **options):
    raise NotImplementedError("reached TVM")


from_onnx = from_pytorch
"""


def on_generated_tree(name, tmp_path):
    tvm = TvmRepo(tmp_path / "tvm", PERIODS[name])
    tvm.commit(
        {f"python/tvm/{path}.py": FRONT_ENDS for path in ("relay/frontend", "relax/frontend/onnx")}
    )
    folder = shutil.copytree(ROOT / "cases" / name, tmp_path / name)
    text = (folder / "case.toml").read_text()
    (folder / "case.toml").write_text(re.sub(r'tvm = "\w{40}"', f'tvm = "{tvm.head}"', text))
    return folder, tvm


@pytest.mark.parametrize("name", PERIODS)
def test_the_lock_is_the_one_for_a_tree_of_the_period(name, tmp_path, settings):
    folder, tvm = on_generated_tree(name, tmp_path)
    case, settings = load_case(folder), replace(settings, home=tmp_path, repo=str(tvm.path))
    locks = stored_locks(case)
    for variant in variant_names(case):
        if not variant_of(case, variant).is_port:
            resolved = resolve_trial(Trial(case, variant=variant), settings)
            assert any(lock.fits(resolved.requirements().request) for lock in locks)


@pytest.mark.slow
def test_confirm_fetches_from_upstream_unless_told_otherwise(new_lab, tvm, tmp_path):
    (tmp_path / "gitconfig").write_text(f'[url "{tvm.path}"]\ninsteadOf = {UPSTREAM}\n')
    lab = new_lab().using(GIT_CONFIG_GLOBAL=tmp_path / "gitconfig", LAB_RUNTIME="local")
    pins = f'[pins]\ntvm = "{tvm.head}"\n[signature]\ntype = "KeyError"\n'
    lab.script(f'title = "Mine"\n{pins}', "mine/case.toml")
    lab.script("import tvm\n{}[tvm]\n", "mine/repro.py")
    assert lab("confirm", "mine").code == 0
    assert load_case(tmp_path / "mine").spec.confirmed.tvm == tvm.head


def test_the_lost_model_is_a_skip_that_needs_no_clone(lab, tmp_path):
    flags = ("--variant", "default", "--repo", (tmp_path / "nowhere").as_uri(), "--json")
    result = lab("run", "case-18004", *flags)
    assert (result.code, result.json["verdict"]) == (3, "skipped")
    assert "testcast.zip" in result.json["reason"]


def test_a_stand_in_runs_until_the_reporters_files_are_there(tmp_path, settings):
    folder = shutil.copytree(ROOT / "cases/case-18004", tmp_path / "case")

    def variant():
        return resolve_trial(Trial(load_case(folder)), settings).variant

    assert (variant().name, variant().stand_in, variant().needs) == ("stand-in", True, ())
    for name in ("a1783.onnx", "inputs.pkl"):
        (folder / name).touch()
    assert (variant().name, variant().stand_in) == ("default", False)


@pytest.mark.slow
@pytest.mark.parametrize("name", PERIODS)
def test_the_environment_installs_and_runs_the_script_up_to_tvm(name, lab, runtime, tmp_path):
    lab = lab.using(LAB_RUNTIME=runtime)
    folder, tvm = on_generated_tree(name, tmp_path)
    (folder / "a1783.onnx").write_bytes(RELU)
    (folder / "inputs.pkl").write_bytes(pickle.dumps({"x": [1.0, -1.0]}))
    variant = "in-build" if name == "case-9362" else "default"  # Its default only imports TVM.
    flags = ("--variant", variant, "--repo", tvm.path, "--json")
    result = lab("run", folder, *flags, timeout=3000).json
    print(result["environment"], result["seconds"])
    assert result["outcome"], result["reason"]
    assert result["outcome"]["message"] == "reached TVM"
    (lock, *_) = stored_locks(load_case(folder))
    installed = result["environment"]
    assert installed["python"] == lock.version_of("python")
    assert installed["llvm"] == lock.version_of("llvmdev")
    assert installed["packages"].keys() >= {wheel.name for wheel in lock.packages}


@pytest.mark.slow
@pytest.mark.docker
@pytest.mark.parametrize("name", PERIODS)
def test_the_port_has_its_recorded_verdict(name, lab):
    result = lab("run", name, "--tvm", "0.27.0", "--json", timeout=3000)
    print(result.json["verdict"], result.json["outcome"])
    assert result.json["variant"] == "port"
    assert result.json["verdict"] == result.json["expected"]
