from lab.bisect.suspects.changes import CodeChange, Line
from lab.bisect.suspects.rank import COMMON_WEIGHT, Executed, rank
from lab.bisect.suspects.scopes import Scope, scopes_of
from lab.outcome.model import Frame, Outcome

SOURCE = '''\
TABLE = {
    "a": 1,
}
class Max(Base):
    """Doc.
def not_a_function():
    """
    op = 1

    @register(
        name="x",
    )
    def convert(
        cls,
    ):
        def inner():
            value = 2
        return inner
run()'''
PATH = "python/tvm/a.py"


def test_each_line_belongs_to_its_outermost_function_or_assignment():
    names = [scope.name for scope in scopes_of(SOURCE)]
    assert names == [*["TABLE"] * 3, *["Max"] * 4, *["Max.op"] * 2, *["Max.convert"] * 9, ""]


def line(function, text):
    return Line(PATH, Scope(function, is_function=True), text)


def order(changes, failure=None):
    executed = Executed()
    executed.add(line("special", "a = 1"), 1)
    executed.add(line("common", "b = 1"), COMMON_WEIGHT)
    return [change.commit for change, _ in rank(changes, executed, failure)]


def test_small_changes_to_what_only_this_script_runs_come_first():
    assert order(
        [
            CodeChange("never run", 1, {line("other", "a = 1")}),
            CodeChange("run by all", 1, {line("common", "b = 1")}),
            CodeChange("large", 2000, {line("special", "a = 1")}),
            CodeChange("same function", 1, {line("special", "c = 1")}),
            CodeChange("same line", 1, {line("special", "a = 1")}),
        ]
    ) == ["same line", "same function", "large", "run by all"]


def test_a_frame_or_a_quoted_name_makes_a_suspect_of_code_that_did_not_run():
    frames = [Frame(function="Fold", file="/tvm/src/fold.cc", native=True)]
    failure = Outcome(kind="exception", message="not supported for ONNX: Det", frames=frames)
    changes = [
        CodeChange("plain word", 5, words={"supported"}),
        CodeChange("frame", 5, native_paths={"src/fold.cc"}),
        CodeChange("name", 5, words={"Det"}),
    ]
    assert order(changes, failure) == ["name", "frame"]
