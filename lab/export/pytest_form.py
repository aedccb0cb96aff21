"""Rewrite a script as a pytest file in the style of TVM's own tests. This module does no I/O."""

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
    """What a generated pytest test must do in addition to running the script's statements."""

    folder: bool = False  # change to the test file's folder, to read the files there
    printed: str | None = None  # fail if the output matches this regex; the script exits with 0
    threads: bool = False  # fail on an exception in a thread


def pytest_forms(
    name: str, source: str, variant: ResolvedVariant, needs: TestSetup
) -> Iterator[str]:
    """Yield candidate pytest files for a script, the most readable first.

    The first inlines the script in a test function where possible, and the last runs the script
    with `runpy`. Only running a candidate shows whether it fails as the script does.
    """
    tree = parse(source)
    # Inside a test function, `global` would refer to different variables, and a multiprocessing
    # worker could not import the function that it must run.
    if tree and not re.search(r"^\s*global\s|multiprocessing|ProcessPool", source, re.MULTILINE):
        text = _test_file(name, *_split(source, tree), variant, needs)
        if syntax_error(text) is None:
            yield text
    run = f"runpy.run_path({variant.script!r}, run_name='__main__')"
    exit_comment = "  # It may call sys.exit()." * _calls_exit(source)
    yield _test_file(
        name, [], [run + exit_comment], variant, TestSetup(True, needs.printed, needs.threads)
    )


def _calls_exit(source: str) -> bool:
    return bool(re.search(r"\b(exit|quit|unittest\.main)\(|SystemExit", source))


def _split(source: str, tree: ast.Module) -> tuple[list[str], list[str]]:
    """Split a script's lines into its opening imports and the rest.

    In the rest, the body of `if __name__ == "__main__":` replaces the `if` statement.
    """
    lines = _marked_lines(source)
    end = max((node.end_lineno or 0 for node in opening_imports(source)), default=0)
    for node in reversed(tree.body):
        if isinstance(node, ast.If) and _MAIN.fullmatch(ast.unparse(node.test)) and not node.orelse:
            margin, inside = node.body[0].col_offset, lines[node.lineno : node.end_lineno]
            dedented = [x[:margin].lstrip(" \t") + x[margin:] for x in inside]
            lines[node.lineno - 1 : node.end_lineno] = dedented or [ast.unparse(node.body[0])]
    return lines[:end], "\n".join(lines[end:]).strip("\n").split("\n")


def _marked_lines(source: str) -> list[str]:
    """Split `source` into lines, with a NUL before each line that continues a string literal.

    The NUL marks a line that must not be indented, since that would change the string.
    """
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


def _test_file(
    name: str, imports: list[str], body: list[str], variant: ResolvedVariant, needs: TestSetup
) -> str:
    """Return the text of a pytest file with one test, called `name`, that runs `body`."""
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
        # Set the variables before the imports, since libraries read them as they load.
        first = max((i + 1 for i, x in enumerate(head) if "__future__" in x), default=0)
        head[first:first] = ["import os", "", f"os.environ.update({variant.env!r})", ""]
    test = [*[_THREADS] * needs.threads, f"def {name}({fixtures}):", *_indented(body)]
    return "\n".join([*head, "", "", *test, "", "", _ENDING]).replace("\0", "")
