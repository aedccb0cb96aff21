"""Specs, from real resolves: what a range holds still, and what may give way."""

import datetime
from dataclasses import replace

import pytest

from lab.case.load import load_case
from lab.case.lock import LockRequest, read_locks
from lab.case.model import Pins
from lab.case.script import case_of_script
from lab.environment.locks import lock_for
from lab.environment.resolve import resolve
from lab.trial import Trial, shared_environment
from lab.trial.planning import draft_spec
from tests.support.cli import ROOT
from tests.support.tvm_traits import TRAITS


def moved(one, other):
    return [difference.name for difference in one.differences(other) if not difference.is_tvm]


@pytest.fixture
def trial(tmp_path):
    (tmp_path / "script.py").write_text("import tvm\n")
    return Trial(case_of_script(tmp_path / "script.py"))


def test_two_days_differ_in_more_than_tvm_until_one_spec_is_held(tvm, trial, settings):
    tvm.set_day("2022-03-01")
    ends = [tvm.first, tvm.commit({"python/tvm/rpc.py": "import decorator\n"})]
    settings = replace(settings, repo=str(tvm.path))
    own = [draft_spec(replace(trial, tvm=end), settings) for end in ends]
    assert moved(*own) == ["numpy", "decorator"]
    held = shared_environment(trial, ends, settings)
    old, new = (draft_spec(replace(trial, tvm=end), settings, held) for end in ends)
    assert [difference.name for difference in old.differences(new)] == ["TVM"]
    assert old.key != new.key
    assert old.build_key() == new.build_key() == own[0].build_key()


def test_each_tree_of_a_range_keeps_its_own_synr(trial, settings, tmp_path):
    tvm, _ = TRAITS["synr-0.3"].make(tmp_path)
    ends = [tvm.head, tvm.commit(TRAITS["synr-pinned"].files)]
    settings = replace(settings, repo=str(tvm.path))
    trial = replace(trial, pins=Pins(date=datetime.date(2021, 9, 1)))
    held = shared_environment(trial, ends, settings)
    old, new = (draft_spec(replace(trial, tvm=end), settings, held) for end in ends)
    assert (old.lock.version_of("synr"), new.lock.version_of("synr")) == ("0.3.1", "0.5.0")
    assert old.differs_only_in_tvm(new)


def test_a_pin_that_one_tree_cannot_meet_gives_way_for_the_whole_range(settings, tmp_path):
    tvm, case = TRAITS["python-declared"].make(tmp_path)
    trial, settings = Trial(load_case(case)), replace(settings, repo=str(tvm.path))
    held = shared_environment(trial, [tvm.first, tvm.head], settings)
    oldest = draft_spec(replace(trial, tvm=tvm.first), settings, held)
    assert oldest.lock.request.python == "3.7"
    assert [(d.pin, d.wanted) for d in oldest.deviations] == [("python", "3.6")]


def test_two_wheels_share_a_spec_and_keep_their_own_ffi(trial, settings):
    held = shared_environment(trial, ["0.25.0", "0.27.0"], settings)
    old = draft_spec(replace(trial, tvm="0.25.0"), settings, held)
    assert (moved(old, held), old.lock.version_of("apache-tvm-ffi")) == ([], "0.1.12")


def resolved(settings, *packages, **more):
    day = datetime.date(2024, 7, 1)
    request = LockRequest(python="3.10", conda=(), packages=packages, date=day, **more)
    lock = resolve(settings, request, lambda specs: ())
    return lock, [(d.pin, d.wanted, d.used) for d in lock.deviations]


def test_a_ceiling_holds_a_package_back_says_so_and_installs_nothing(settings):
    lock, deviations = resolved(settings, "numpy", ceilings=("numpy<2", "onnx<1.19"))
    assert [file.name for file in lock.packages] == ["numpy"]
    assert deviations == [("numpy", "2.0.0", "1.26.4")]


@pytest.mark.parametrize(
    ("negotiable", "deviation"),
    [((), ("numpy", "<2", "2.0.0")), (("numpy",), ("numpy", "==2.0.0", "1.26.4"))],
    ids=["the user's pin", "the case's pin"],
)
def test_a_ceiling_yields_only_to_a_firm_pin(settings, negotiable, deviation):
    _, deviations = resolved(settings, "numpy==2.0.0", ceilings=("numpy<2",), negotiable=negotiable)
    assert deviation in deviations


def test_a_patch_release_that_conda_forge_lacks_gives_way_to_the_nearest(settings):
    own = read_locks(ROOT / "cases/case-onnx-input-name/lock.json")[0].request
    request = own.model_copy(update={"python": "3.5.3", "packages": ()})
    lock = lock_for(settings, request)
    (deviation,) = lock.deviations
    assert (deviation.pin, deviation.wanted) == ("python", "3.5.3")
    assert deviation.used == lock.version_of("python") in ("3.5.4", "3.5.5")


def test_a_package_whose_wheels_of_the_day_were_all_yanked_since_still_resolves(settings):
    own = read_locks(ROOT / "cases/case-onnx-input-name/lock.json")[0].request
    lock = lock_for(settings, own.model_copy(update={"packages": ("torchvision",)}))
    assert lock.version_of("torchvision") == "0.2.2.post3"


def test_a_stored_lock_serves_for_as_long_as_it_meets_the_ceilings():
    lock = read_locks(ROOT / "cases/case-9362/lock.json")[0]

    def fits(*ceilings, **more):
        return lock.fits(lock.request.model_copy(update={"ceilings": ceilings, **more}))

    assert fits("numpy<1.24", "onnx<1.19", "synr==0.5.0")
    assert not fits("numpy<1.20")
    assert not fits(python="3.9")
    assert not fits(packages=("numpy",))
