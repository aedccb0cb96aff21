"""For each row of lab/project/quirks.toml, a generated tree that goes wrong without it."""

from dataclasses import dataclass, field

from tests.support import tvm_trees
from tests.support.tvm_repo import SCRIPT, TvmRepo


@dataclass(frozen=True)
class Trait:
    period: str
    planned: str  # what the quirk puts into the plan
    files: dict = field(default_factory=dict)  # an ending of + appends to the file
    script: str = ""  # it passes only with the quirk
    day: str | None = None
    pins: str = ""  # of a case that is about another TVM, so that they may give way
    submodules: dict = field(default_factory=dict)

    def make(self, folder):
        """The repository, and the folder of a case to run on its head."""
        tvm = TvmRepo(folder / "tvm", self.period)
        tvm.set_day(self.day or tvm_trees.DAYS[self.period])
        files = tvm.add_submodules(self.submodules)
        files[".gitmodules+"] = files.pop(".gitmodules", "")
        tvm.commit(dict(_appended(tvm, *item) for item in (files | self.files).items()))
        case = folder / "case"
        case.mkdir()
        (case / "case.toml").write_text(f'title = "A trait"\n[pins]\ntvm = "0.26.0"\n{self.pins}')
        (case / "repro.py").write_text(SCRIPT + self.script)
        return tvm, case


def _appended(tvm, path, text):
    name = path.removesuffix("+")
    return name, text if name == path else (tvm.path / name).read_text() + text


def _takes_llvm(condition):
    check = f'static_assert(LLVM_VERSION_MAJOR {condition}, "");\n'
    return "#include <llvm/Config/llvm-config.h>\n" + check


def _synr(version, day, files=None):
    check = f"import synr, glob\nassert glob.glob(synr.__path__[0] + '-{version}*')\n"
    files = {"python/tvm/script/parser.py": "import synr\n", **(files or {})}
    return Trait("2021", f"synr=={version}", files, check, day, "date = 2022-06-01")


def _python(least):
    return {"python/tvm/__init__.py+": f"import sys\nassert sys.version_info >= {least}\n"}


FLOAT_ALIAS = {
    "python/tvm/_ffi/runtime_ctypes.py": "import numpy as np\n\nFLOAT = np.float_\n",
    "python/tvm/__init__.py+": "from ._ffi import runtime_ctypes\n",
}
TOPHUB = {
    "python/tvm/autotvm/tophub.py": "PACKAGE_VERSION = {\n    'llvm':    \"v0.03\",\n"
    '    "arm_cpu": "v0.08",\n}\n'
}
OPENS_LOGS = """\
import os
for name in ("llvm_v0.03.log", "arm_cpu_v0.08.log"):
    assert open(os.path.expanduser("~/.tvm/tophub/" + name)).read() == ""
"""
_PARSER = {"python/tvm/relay/grammar/py3/RelayParser.py": "import antlr4\n"}
_VTA = """\
import json, os
top = os.path.abspath(os.path.join(os.path.dirname(os.path.abspath(__file__)), "../../.."))
config = json.load(open(top + "/3rdparty/vta-hw/config/vta_config.json"))
"""
_FFI_IN_TREE = {
    f"ffi/{path}": text
    for path, text in tvm_trees.submodules("2026")["3rdparty/tvm-ffi"].items()
    if isinstance(text, str)
}

TRAITS = {
    "cxx-standard": Trait(
        "2019",
        "llvmdev=8",
        {
            "CMakeLists.txt+": 'set(FOR_NEW_LLVM "-std=c++14")\n',
            "src/target/old.cc": _takes_llvm("< 10"),
            **_PARSER,
        },
        day="2020-06-25",
    ),
    "cmake-declared": Trait(
        "2021",
        "cmake=3.18",
        {"CMakeLists.txt": tvm_trees.files("2021")["CMakeLists.txt"].replace("3.2)", "3.18)")},
        pins='cmake = "3.16"',
    ),
    "cmake-undeclared": Trait(
        "2025", "cmake=3.31", {"CMakeLists.txt+": "cmake_path(SET a b)\n"}, pins='cmake = "3.18"'
    ),
    "cmake-of-the-ffi": Trait(
        "2026",
        "cmake=3.31",
        {
            "CMakeLists.txt+": "if(CMAKE_VERSION VERSION_LESS 3.26)\n"
            "message(FATAL_ERROR old)\nendif()\n"
        },
        pins='cmake = "3.24"',
    ),
    "relax-gpu-threads": Trait(
        "2025",
        "LAB_BIND_GPU_THREADS",
        {"python/tvm/relax/__init__.py": ""},
        "import os\nassert os.environ['LAB_BIND_GPU_THREADS']\n",
    ),
    "llvm-declared": Trait(
        "2021",
        "llvmdev=10",
        {
            "cmake/utils/FindLLVM.cmake": 'message("TVM requires LLVM 10.0")\n',
            "src/target/new.cc": _takes_llvm(">= 10"),
        },
        pins='llvm = "8"',
    ),
    "python-declared": Trait(
        "2021",
        "python='3.7'",
        {"pyproject.toml": '[project]\nrequires-python = ">=3.7"\n', **_python((3, 7))},
        pins='python = "3.6"',
    ),
    "python-undeclared": Trait(
        "2025", "python='3.11'", _python((3, 9)), day="2025-07-01", pins='python = "3.8"'
    ),
    "numpy-float-alias": Trait("2025", "numpy<2", FLOAT_ALIAS),
    "numpy-int-alias": Trait(
        "2025",
        "numpy<1.24",
        {"python/tvm/relay/frontend/pytorch.py": "import numpy as np\n\nINDEX = np.int\n"},
        "import runpy\nrunpy.run_path(tvm.relay.__path__[0] + '/frontend/pytorch.py')\n",
    ),
    "onnx-mapping": Trait(
        "2025",
        "onnx<1.19",
        {"python/tvm/relax/frontend/onnx/onnx_frontend.py": "import onnx.mapping\n"},
        "import tvm.relax.frontend.onnx.onnx_frontend\n",
        pins='date = 2025-10-01\npackages = ["onnx"]',
    ),
    "synr-0.2": _synr("0.2", "2021-01-10"),
    "synr-0.3": _synr("0.3", "2021-06-03"),
    "synr-pinned": _synr(
        "0.5.0", "2021-11-03", {"python/gen_requirements.py": '("synr", "==0.5.0")'}
    ),
    "xgboost": Trait(
        "2021",
        "xgboost",
        {"python/tvm/auto_scheduler/cost_model/xgb_model.py": "import xgboost as xgb\n"},
        "import tvm.auto_scheduler.cost_model.xgb_model\n",
        day="2020-09-09",
    ),
    "pkg-resources": Trait(
        "2025",
        "setuptools<81",
        {"python/tvm/driver/tvmc/main.py": "import pkg_resources\n"},
        "import tvm.driver.tvmc.main\n",
        pins="date = 2026-08-01",
    ),
    "antlr": Trait(
        "2019",
        "antlr-python-runtime",
        _PARSER,
        "import tvm.relay.grammar.py3.RelayParser\n",
        "2019-11-15",
    ),
    "cython-binding": Trait("2025", "cython=3.0", script="assert tvm._ffi.core.answer() == 42\n"),
    "ffi-in-tree": Trait(
        "2025",
        "scikit-build-core",
        {**_FFI_IN_TREE},
        "import tvm_ffi\nassert tvm_ffi.core.answer() == 42\n",
        "2025-09-01",
    ),
    "ffi-submodule": Trait(
        "2026",
        "cython>=3.2.8",
        script="import Cython, tvm_ffi\n"
        "assert tuple(map(int, Cython.__version__.split('.')[:3])) >= (3, 2, 8)\n",
    ),
    "ffi-torch-extension": Trait(
        "2026",
        "TVM_FFI_DISABLE_TORCH_C_DLPACK",
        script="import os\nassert os.environ['TVM_FFI_DISABLE_TORCH_C_DLPACK'] == '1'\n",
    ),
    "z3": Trait(
        "2026",
        "libz3",
        script="import ctypes\ntvm.LIB.TVMZ3Version.restype = ctypes.c_char_p\n"
        "assert b'4.16' in tvm.LIB.TVMZ3Version()\n",
    ),
    "tuning-logs": Trait("2021", ".tvm/tophub/llvm_v0.03.log", TOPHUB, OPENS_LOGS),
    "vta": Trait(
        "2021",
        "vta/python",
        {"vta/python/vta/__init__.py": _VTA},
        "import vta\nassert vta.config == {'TARGET': 'sim'}\n",
        submodules={"3rdparty/vta-hw": {"config/vta_config.json": '{"TARGET": "sim"}'}},
    ),
}
