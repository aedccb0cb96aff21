import dataclasses
import re

from lab import state
from lab.case.lock import read_locks
from lab.environment.stack import TOOLCHAIN_EPOCH, toolchain_layer
from lab.runtime.protocol import Base
from lab.settings import Settings
from tests.support.cli import ROOT

COMMENT = r"(?m)^\s*# .*"


def test_the_epoch_was_considered_when_the_toolchains_recipe_changed():
    code = [
        re.sub(COMMENT, "", (ROOT / "images" / name).read_text()).split()
        for name in ("toolchain.sh", "install.sh", "crash.s")
    ]
    assert (TOOLCHAIN_EPOCH, state.digest(code)) == (4, "b9155aa2cef7a84fd87c"), (
        "If the layer's content changes, raise TOOLCHAIN_EPOCH. Then record both values here."
    )


def test_a_comment_in_the_toolchains_script_keeps_its_key(tmp_path):
    lock = read_locks(ROOT / "cases/case-20117/lock.json")[0]
    layer = toolchain_layer(Settings(home=tmp_path), Base("image"), lock)
    assert dataclasses.replace(layer, script=f"# Reworded.\n{layer.script}").key == layer.key
    assert dataclasses.replace(layer, epoch=TOOLCHAIN_EPOCH + 1).key != layer.key
