import pytest

from lab.bisect.search.line import Diff
from lab.bisect.spaces.diffs import ScriptFiles, diff_of, short
from lab.build.inventory import Includes

FRONTEND, OTHER = "python/tvm/relay/frontend/onnx.py", "python/tvm/topi/nn/conv2d.py"


def test_documents_and_tests_change_nothing():
    assert diff_of(["docs/index.rst", "tests/python/test_x.py"], ScriptFiles()) == Diff()


def test_python_in_the_frames_is_more_suspect_and_python_never_called_less():
    as_printed = frozenset({short("tvm/relay/frontend/onnx.py")})
    assert diff_of([FRONTEND], ScriptFiles(frames=as_printed)).python > 1
    assert diff_of([FRONTEND], ScriptFiles(called=as_printed)).python == 1
    assert 0 < diff_of([OTHER], ScriptFiles(called=as_printed)).python < 1


def test_a_public_header_recompiles_more_than_a_private_one_or_a_source():
    paths = ["src/ir/expr.cc", "src/ir/utils.h", "include/tvm/ir/expr.h", "3rdparty/dlpack"]
    shares = [diff_of([path], ScriptFiles()).rebuild for path in paths]
    assert 0 < shares[0] < shares[1] < shares[2] < shares[3] == 1


def test_a_built_trees_include_graph_beats_the_usual_shares():
    graph = Includes(weights=[1, 3], readers={"include/tvm/ir/expr.h": "1", "src/a.h": "3"})
    assert diff_of(["include/tvm/ir/expr.h"], ScriptFiles(), graph).rebuild == 0.25
    assert diff_of(["src/a.h"], ScriptFiles(), graph).rebuild == 1
    assert diff_of(["include/tvm/tir/new.h"], ScriptFiles(), graph).rebuild == pytest.approx(0.37)
