"""A script as a pytest file in the style of TVM's own tests. Pure."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

from lab.case.variants import ResolvedVariant
from lab.python_source import opening_imports, parse, syntax_error

_MAIN = re.compile(r"__name__ == '__main__'|'__main__' == __name__")
_ENDING = 'if __name__ == "__main__":\n    tvm.testing.main()\n'
_THREADS = '@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")'


@dataclass(frozen=True)
class TestSetup:
    """What a test must do besides the script's own statements."""

    folder: bool = False  # read files that lie beside it
    printed: str | None = None  # fail on output that matches, since the script itself ends well
    threads: bool = False  # fail on an exception in a thread


def forms_of(name: str, source: str, variant: ResolvedVariant, needs: TestSetup) -> Iterator[str]:
    """Files that may fail as the script does, the most readable first. Only a run can tell."""
    tree = parse(source)
    # In a function, `global` would mean other variables, and a worker could not find its task.
    if tree and not re.search(r"^\s*global\s|multiprocessing|ProcessPool", source, re.MULTILINE):
        text = _file(name, *_split(source, tree), variant, needs)
        if syntax_error(text) is None:
            yield text
    run = f"runpy.run_path({variant.script!r}, run_name='__main__')"
    leaves = "  # It may call sys.exit()." * _calls_exit(source)
    yield _file(name, [], [run + leaves], variant, TestSetup(True, needs.printed, needs.threads))


def _calls_exit(source: str) -> bool:
    return bool(re.search(r"\b(exit|quit|unittest\.main)\(|SystemExit", source))


def _split(source: str, tree: ast.Module) -> tuple[list[str], list[str]]:
    """The opening imports, and the statements after them with the guard of `__main__` opened."""
    lines = _lines(source)
    end = max((node.end_lineno or 0 for node in opening_imports(source)), default=0)
    for node in reversed(tree.body):
        if isinstance(node, ast.If) and _MAIN.fullmatch(ast.unparse(node.test)) and not node.orelse:
            margin, inside = node.body[0].col_offset, lines[node.lineno : node.end_lineno]
            opened = [x[:margin].lstrip(" \t") + x[margin:] for x in inside]
            lines[node.lineno - 1 : node.end_lineno] = opened or [ast.unparse(node.body[0])]
    return lines[:end], "\n".join(lines[end:]).strip("\n").split("\n")


def _lines(source: str) -> list[str]:
    """Its lines, where one that goes on inside a string starts with NUL: no indent may enter it."""
    lines = source.split("\n")
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Constant | ast.JoinedStr):
            literal = ast.get_source_segment(source, node) if node.end_lineno != node.lineno else ""
            if literal and re.search(r"'''|\"\"\"|\\\n", literal):
                for row in range(node.lineno, node.end_lineno or 0):
                    lines[row] = "\0" + lines[row].removeprefix("\0")
    return lines


def _indented(lines: list[str]) -> list[str]:
    return [f"    {line}" if line and line[0] != "\0" else line for line in lines]


def _file(
    name: str, imports: list[str], body: list[str], variant: ResolvedVariant, needs: TestSetup
) -> str:
    source = "\n".join(body)
    if _calls_exit(source):
        check = '    assert not end.code, "exit code {}".format(end.code)'
        body = ["try:", *_indented(body), "except SystemExit as end:", check]
    if needs.printed:
        body += [f'failure = re.search({needs.printed!r}, "".join(capfd.readouterr()), re.M)']
        body += ['assert not failure, "it printed " + failure.group()']
    if variant.arguments or re.search(r"argv|parse_\w*args|runpy", source):
        body = [f'monkeypatch.setattr("sys.argv", {[variant.script, *variant.arguments]!r})', *body]
    if needs.folder:
        body = ["monkeypatch.chdir(os.path.dirname(os.path.abspath(__file__)))", *body]
    used = "\n".join(body)
    fixtures = ", ".join(fixture for fixture in ("capfd", "monkeypatch") if f"{fixture}." in used)
    wanted = {"os": needs.folder, "re": needs.printed, "runpy": not imports and "runpy." in used}
    wanted |= {"pytest": needs.threads, "tvm": True, "tvm.testing": True}
    head = imports + [f"import {x}" for x in wanted if wanted[x] and f"import {x}" not in imports]
    if variant.env:
        # Before the imports, since libraries read their variables as they load.
        first = max((i + 1 for i, x in enumerate(head) if "__future__" in x), default=0)
        head[first:first] = ["import os", "", f"os.environ.update({variant.env!r})", ""]
    test = [*[_THREADS] * needs.threads, f"def {name}({fixtures}):", *_indented(body)]
    return "\n".join([*head, "", "", *test, "", "", _ENDING]).replace("\0", "")
