import datetime

import pytest
from packaging.version import Version

from lab.project.repository import Repository
from lab.project.toolchains import shared_toolchain, table, toolchain_for
from lab.project.versions import read_version
from tests.support import tvm_trees
from tests.support.tvm_repo import TvmRepo


def opened(tvm):
    repository = Repository(tvm.path.parent / "home", str(tvm.path))
    repository.resolve("main")
    return repository


def commit_on(tvm, day, files):
    tvm.set_day(day)
    return tvm.commit(files)


def standard(number):
    return {"CMakeLists.txt": f'set(CMAKE_CXX_FLAGS "-std=c++{number}")\n'}


def test_each_row_serves_its_own_period():
    rows = table()
    ends = [row.since - datetime.timedelta(days=1) for row in rows[1:]] + [datetime.date.max]
    for row, end in zip(rows, ends, strict=True):
        assert row.serves[0] <= row.since <= end <= row.serves[1], row.name


@pytest.mark.parametrize(
    ("period", "name", "tools"),
    [
        ("2019", "2019", ()),
        ("2021", "2020", ()),
        ("2025", "2025", ("cython=3.0", "setuptools")),
        ("2026", "2026", ("cython>=3.2.8", "libz3=4.16", "scikit-build-core", "setuptools-scm")),
    ],
)
def test_each_period_gets_its_row_and_tools(tmp_path, period, name, tools):
    tvm = TvmRepo(tmp_path / "tvm", period)
    toolchain = toolchain_for(opened(tvm), tvm.first)
    assert (toolchain.name, toolchain.tools) == (name, tools)
    assert read_version(opened(tvm).mirror.git, tvm.first) == Version(tvm_trees.VERSIONS[period])


def test_an_old_tree_with_a_new_date_keeps_the_toolchain_of_its_standard(tvm):
    rebased = commit_on(tvm, "2026-08-01", {"docs/index.rst": "Rebased"})
    assert toolchain_for(opened(tvm), rebased).name == "2020"


@pytest.mark.parametrize(
    ("files", "pin", "wanted"),
    [
        ({"pyproject.toml": '[project]\nrequires-python = ">=3.9"'}, "python", "3.10"),
        ({"pyproject.toml": '[project]\nrequires-python = ">=3.14"'}, "python", "3.14"),
        ({"cmake/utils/FindLLVM.cmake": 'message("TVM requires LLVM 15.0")'}, "llvm", "15"),
        ({"CMakeLists.txt": "cmake_minimum_required(VERSION 3.24)"}, "cmake", "3.24"),
        ({"CMakeLists.txt": "# not -std=c++20 yet\n"}, "compiler", "9"),
        (standard(20), "compiler", "14"),
    ],
)
def test_what_the_tree_declares_overrules_its_date(tvm, files, pin, wanted):
    commit = tvm.commit(files)
    assert getattr(toolchain_for(opened(tvm), commit), pin) == wanted


def test_packages_are_those_that_the_tree_imports_or_lists(tvm):
    imports = "import attr\nimport attribute\nimport tensorflow\ndef f():\n    from synr import x\n"
    commit = tvm.commit(
        {
            "python/tvm/script.py": imports,
            "topi/python/topi/testing.py": "import scipy.signal\n",
            "tests/test_it.py": "import tornado\n",
            "python/gen_requirements.py": '("synr", "==0.5.0"),\n',
            "pyproject.toml": '[project]\ndependencies = ["New_Thing>=2", "apache-tvm-ffi"]',
        }
    )
    assert toolchain_for(opened(tvm), commit).packages == (
        *("attrs", "new-thing", "numpy", "scipy", "synr", "typing-extensions"),
    )


def test_cython_is_not_built_while_there_is_a_ctypes_binding(tvm):
    cython = {"python/tvm/_ffi/_cython/core.pyx": ""}
    both = tvm.commit({**cython, "python/tvm/_ffi/_ctypes/base.py": ""})
    alone = tvm.commit({"python/tvm/_ffi/_ctypes/base.py": None})
    assert [bool(toolchain_for(opened(tvm), c).tools) for c in (both, alone)] == [False, True]


def test_one_toolchain_is_held_over_a_range_where_one_serves(tvm):
    late = commit_on(tvm, "2022-12-01", {**standard(17), "python/tvm/a.py": "import psutil\n"})
    newest = commit_on(tvm, "2026-08-01", tvm_trees.files("2026"))
    repository = opened(tvm)
    assert toolchain_for(repository, late).name == "2022"
    held = shared_toolchain(repository, [tvm.first, late])
    assert (held.name, held.packages) == ("2020", ("numpy", "psutil"))
    assert shared_toolchain(repository, [tvm.first, newest]) is None
