import dataclasses
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from lab.case.lookup import find_case
from lab.errors import InputError, Skipped
from lab.runtime import gpu
from lab.runtime.protocol import Job, execute
from lab.trial import Trial, prepare_trial
from lab.trial.harness import Invocation
from tests.support.cli import ROOT, USUAL

NONE = "No devices were found\n"
ONE = "0, GPU-aaaa, NVIDIA H100 80GB HBM3, 580.65.06, 9.0\n"
SEVERAL = (
    ONE
    + "1, GPU-bbbb, Tesla V100-SXM2-16GB, 580.65.06, 7.0\n"
    + "2, GPU-cccc, Tesla T4, 580.65.06, 7.5\n"
)
OLD_DRIVER = "0, GPU-dddd, Tesla T4, 470.57.02\n"
HAS_GPU = shutil.which("nvidia-smi") is not None
without_gpu = pytest.mark.skipif(HAS_GPU, reason="this is about a machine with no GPU")


def usable(listing, toolkit="13.0", chosen=None, runtime=None):
    return [card.index for card in gpu.usable(gpu.parse_listing(listing), chosen, toolkit, runtime)]


@pytest.fixture
def listing(lab, tmp_path):
    """A lab on a machine whose nvidia-smi prints this."""

    def listing(text):
        program = lab.script(f"#!/bin/sh\ncat <<END\n{text}END\n", "bin/nvidia-smi")
        program.chmod(0o755)
        return lab.using(PATH=f"{program.parent}:{lab.env['PATH']}")

    return listing


def test_cards_that_the_toolkit_cannot_target_are_passed_over():
    assert gpu.parse_listing(NONE) == []
    assert usable(ONE) == [0]
    assert usable(SEVERAL) == [0, 2]
    assert usable(SEVERAL, "11.1") == [1, 2]
    assert usable(SEVERAL, "12.9", chosen="1,GPU-cccc") == [1, 2]
    assert usable(OLD_DRIVER, "11.8") == [0]


@pytest.mark.parametrize(
    ("text", "options", "reason"),
    [
        (OLD_DRIVER, {"toolkit": "12.9"}, "needs driver 525 or later, and the driver is 470.57.02"),
        (OLD_DRIVER, {"toolkit": "11.8", "runtime": "13.0"}, "CUDA 13.0 needs driver 580"),
        (ONE, {"toolkit": "11.1"}, "sm_90, which needs CUDA 11.8"),
        (SEVERAL, {"chosen": "1"}, "sm_70, which CUDA 13.0 no longer targets"),
    ],
)
def test_a_card_that_does_not_fit_is_a_skip_with_the_reason(text, options, reason):
    with pytest.raises(Skipped, match=reason):
        usable(text, **options)


def test_an_unknown_card_is_bad_input():
    with pytest.raises(InputError, match="no GPU 7"):
        usable(SEVERAL, chosen="0,7")


def test_trials_at_once_never_share_a_card(tmp_path):
    cards, pairs, held, seen = gpu.parse_listing(SEVERAL)[:2], threading.Barrier(2), set(), []

    def trial(_):
        with gpu.lease(tmp_path, cards) as card:
            assert card.uuid not in held
            held.add(card.uuid)
            pairs.wait(60)
            seen.append(card.uuid)
            held.remove(card.uuid)

    with ThreadPoolExecutor(6) as threads:
        list(threads.map(trial, range(6)))
    assert sorted(seen) == ["GPU-aaaa"] * 3 + ["GPU-bbbb"] * 3


@without_gpu
def test_with_no_gpu_the_case_is_skipped(lab, runtime):
    run = ("run", "case-20106", "--runtime", runtime, "--json")
    skipped = lab(*run)
    assert (skipped.code, skipped.json["verdict"], skipped.json["outcome"]) == (3, "skipped", None)
    assert "needs a GPU" in skipped.json["reason"]
    assert lab(*run, "--allow-skips").code == 0
    assert lab(*run, "--require-gpu").code == 4


@pytest.mark.parametrize(("text", "reason"), [(NONE, "No devices"), (OLD_DRIVER, "driver 580")])
def test_the_driver_is_checked_before_anything_is_built(listing, tmp_path, text, reason):
    lab = listing(text).using(LAB_HOME=tmp_path / "empty")
    ended = lab("run", "case-20106", "--runtime", "local", "--json")
    assert reason in ended.json["reason"]
    assert not (lab.home / "downloads").exists()


@without_gpu
@pytest.mark.docker
def test_the_engine_is_asked_for_the_card_and_its_refusal_is_no_verdict(played, layer):
    with pytest.raises(Skipped) as skip:
        execute(played({}), Job(layer, ":", gpus=("GPU-cccc",)))
    assert b'"DeviceIDs": ["GPU-cccc"], "Capabilities": [["gpu"]]' in played.proxy.requests
    # WSL ignores that request's filter, and CDI overwrites NVIDIA_VISIBLE_DEVICES.
    assert b'"CUDA_VISIBLE_DEVICES=GPU-cccc"' in played.proxy.requests
    assert "NVIDIA Container Toolkit" in skip.value.advice


@without_gpu
def test_a_card_that_is_listed_but_not_there_inside_is_no_run_on_the_cpu(settings):
    card = gpu.parse_listing(ONE)[0]
    local = dataclasses.replace(settings, runtime="local")
    prepared = prepare_trial(Trial(find_case("case-20117", local)), local)
    with prepared.harness(card) as harness, pytest.raises(Skipped, match="not usable inside"):
        harness.run(Invocation(["./repro.py"]))


@pytest.mark.docker
@pytest.mark.slow
@pytest.mark.parametrize("cuda", ["13.0", "12.9"])
def test_the_pinned_toolkit_compiles_a_kernel_from_a_real_wheel(lab, cuda):
    script = ROOT / "tests/support/cuda_kernel.py"
    ended = lab("run", script, *USUAL[:2], "--cuda", cuda, "--json")
    assert ended.json["verdict"] == "passed", ended.json["outcome"]
    assert ended.json["environment"]["cuda"].startswith(cuda)
    assert "only the compiler" in ended.stderr
    with open(ended.json["log"]) as log:
        assert f"nvcc release {cuda}" in log.read()


@pytest.mark.gpu
@pytest.mark.skipif(not HAS_GPU, reason="this machine has no NVIDIA GPU")
def test_on_a_real_gpu_the_script_sees_it_and_the_result_records_it(lab, runtime):
    script = lab.script("import tvm\nassert tvm.cuda().exist")
    result = lab("run", script, *USUAL[:2], "--device", "gpu", "--runtime", runtime, "--json").json
    assert result["verdict"] == "passed"
    assert gpu.Gpu(**result["environment"]["gpu"]) in gpu.host_gpus()
