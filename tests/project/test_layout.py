import pytest

from lab.project.layout import role
from tests.support.tvm_repo import CPP_BUG, CPP_FIX, PYTHON_BUG, Link

ROLES = {
    "native": """
        src/ir/module.cc include/tvm/ir/expr.h CMakeLists.txt cmake/config.cmake 3rdparty/tvm-ffi
        python/tvm/_ffi/_cython/base.pxi python/tvm/ffi/cython/core.pyx python/setup.py
        topi/src/topi.cc ffi/python/tvm_ffi/base.py vta/config/vta_config.py new_folder/file.py""",
    "python": """
        python/tvm/relay/frontend/onnx.py topi/python/topi/nn.py python/tvm/relay/std/prelude.rly
        pyproject.toml""",
    "inert": "docs/conf.py tests/cpp/ir_test.cc README.md topi/tests/test_nn.py web/emcc/wasm.cc",
}


@pytest.mark.parametrize("wanted", ROLES)
def test_roles(wanted):
    assert [path for path in ROLES[wanted].split() if role(path).value != wanted] == []


def test_each_kind_of_change_moves_its_own_fingerprint(tvm, opened):
    steps = [{"docs/new.rst": "x"}, PYTHON_BUG, CPP_BUG, {"3rdparty/dlpack": Link("2" * 40)}]
    commits = [tvm.first, *map(tvm.commit, steps)]
    repo = opened(tvm.path)
    prints = [repo.fingerprint(repo.resolve(commit).hash) for commit in commits]
    moved = [
        (a.native != b.native, a.python != b.python)
        for a, b in zip(prints, prints[1:], strict=False)  # noqa: RUF007
    ]
    assert moved == [(False, False), (False, True), (True, False), (True, False)]


def test_a_revert_has_the_old_fingerprint(tvm, opened):
    tvm.commit(CPP_BUG)
    tvm.commit(CPP_FIX)
    repo = opened(tvm.path)
    assert repo.fingerprint(repo.resolve("main").hash) == repo.fingerprint(tvm.first)


def test_fingerprints_from_the_log_equal_those_from_the_trees(tvm, opened):
    tvm.git("switch", "-c", "side")
    side = tvm.commit(CPP_BUG)
    tvm.git("switch", "main")
    tvm.grow(20, plant={3: {"src/pass/pass_0.cc": None, "src/:odd é name.cc": ""}})
    tvm.commit({}, "Nothing at all")
    tvm.commit({"3rdparty/dlpack": Link("2" * 40)}, ":100644 looks like a diff")
    tvm.commit(CPP_BUG, "Merge the side (#42)", merge=side)
    repo = opened(tvm.path)
    changes = repo.changes(None, repo.resolve("main").hash)
    assert len(changes) == 24
    assert [c.fingerprint for c in changes] == [repo.fingerprint(c.commit.hash) for c in changes]
    assert (changes[-1].paths, changes[-1].commit.pull_request) == (tuple(CPP_BUG), 42)
