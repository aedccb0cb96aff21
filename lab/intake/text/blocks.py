"""Tells a report's prose, code and output apart, with Markdown's fences or without them."""

import ast
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Literal

from lab.errors import InputError
from lab.intake.report import Block, Line
from lab.intake.text.lines import LONG_LINE, dedent, quote_depth, strip_quotes
from lab.intake.text.posts import FENCE, split_posts
from lab.intake.text.statements import Statement, split, statement_at
from lab.intake.text.wrapping import unwrap
from lab.python_source import parse

_HEADING = re.compile(
    r"^\s*(?:#{1,6}(?: +|(?<=##)(?=[A-Z]))(.{1,200})|\*\*([^*]{1,60})\*\*:?"
    r"|((?:my |test |system )?env(?:iron\w+)?|(?:steps|code|script|how) to reproduce"
    r"|(?:expected|actual) behaviou?r|description):?)\s*$",
    re.I,
)
# What follows a script inside its own fence.
_OUTPUT = re.compile(r"\s*(?:Traceback \(most recent call last\)|!!!!!!!|(?i:output|result)s?:$)")
_FRAME = re.compile(r'File "|\bline \d+, in \S+$')
_CODE_SHAPED = re.compile(
    r"\s*(?:[\w.\[\], ]{1,80}? ?[-+*/]?= ?\S|[\w.]+\(|(?:def|class) \w+ ?[(:]|from [\w.]+ import)"
)
_SECTION = re.compile(r"#{2,4} [\w ]*(?:environment|behavio|triage|reproduce|error|output)", re.I)
# So many lines of a fenced block tell whether it is code.
_SAMPLE = 200
# The middle of a pasted log says nothing of versions or of how it ended, and takes long to search.
_LOG_ENDS = 1000
# Reading a script takes about ten seconds and 300 MB for each megabyte of it.
MAX_SCRIPT_BYTES = 500_000
_IMPORT = re.compile(r"\s*(?:import|from) \w")
_PROMPT = re.compile(r"\s*(?:>>>|\.\.\.)(?: |$)")


def split_blocks(lines: list[Line]) -> list[Block]:
    blocks: list[Block] = []
    posts = split_posts(lines)
    reporter = posts[0].author
    for post in posts:
        heading = ""
        by_another = bool(reporter and post.author and post.author != reporter)
        for block in _fenced(post.lines):
            for part in _sections(block) if block.kind == "prose" else [block]:
                heading = part.heading or heading
                kept = part.lines
                if part.kind != "code" and len(kept) > 2 * _LOG_ENDS:
                    kept = kept[:_LOG_ENDS] + kept[-_LOG_ENDS:]
                blocks.append(Block(part.kind, kept, heading, post.is_reply, by_another))
    return blocks


def script_too_large(name: str) -> InputError:
    return InputError(
        f"{name} is over {MAX_SCRIPT_BYTES // 1000} kB, too large for a script.",
        "Move its data to a file that it loads, and give that with --attach.",
    )


def _bounded(lines: list[Line]) -> list[Line]:
    """Refuses a script over the limit before any of it is parsed, and cuts a log of that size."""
    if sum(len(line.text) + 1 for line in lines) <= MAX_SCRIPT_BYTES:
        return lines
    start = next((i for i, x in enumerate(lines[:_LOG_ENDS]) if _IMPORT.match(x.text)), len(lines))
    size = code = 0
    for line in lines[start:]:
        text = line.text.strip()
        size += len(line.text) + 1
        is_code = _CODE_SHAPED.match(text) or text.endswith((",", ":")) or text[:1] in "#\"'"
        code += len(line.text) + 1 if is_code else 0
        if size > MAX_SCRIPT_BYTES:
            if code > size / 2:
                raise script_too_large(f"The script from line {lines[start].number}")
            break
    kept = lines[:_LOG_ENDS] + lines[max(len(lines) - _LOG_ENDS, _LOG_ENDS) :]
    return [Line(line.number, line.text[: 10 * LONG_LINE]) for line in kept]


def _fenced(lines: list[Line]) -> Iterator[Block]:
    start = index = 0
    while index < len(lines):
        depth = quote_depth(lines[index].text)
        fence = FENCE.match(strip_quotes(lines[index].text, depth))
        if fence is None:
            index += 1
            continue
        yield from _unfenced(_bounded(lines[start:index]), "prose")
        # Code that starts on the fence's own line is not a language's name.
        inside = [Line(lines[index].number, fence[2])] if fence[2].startswith("import ") else []
        for index in range(index + 1, len(lines)):  # noqa: B020
            text = strip_quotes(lines[index].text, depth)
            closes = text.endswith(fence[1])
            inside.append(Line(lines[index].number, text.rstrip(fence[1][0]) if closes else text))
            if closes:
                break
        yield from _inside_fence(dedent(_bounded(inside)))
        start = index = index + 1
    yield from _unfenced(_bounded(lines[start:]), "prose")


def _inside_fence(lines: list[Line]) -> Iterator[Block]:
    if any(line.text.startswith(">>> ") for line in lines[:1]) or _is_console(lines):
        yield from _console(lines, "output")
        return
    whole = parse("\n".join(line.text for line in lines)) is not None
    cut = next((i for i, line in enumerate(lines) if _OUTPUT.match(line.text)), len(lines))
    cut = len(lines) if whole else cut
    statements = [each for each in split(unwrap(lines[: min(cut, _SAMPLE)])) if not each.is_filler]
    code = sum(map(_is_code, statements))
    if code and (whole or (_is_code(statements[0]) and code >= 0.6 * len(statements))):
        yield Block("code", dedent(lines[:cut]))
        if lines[cut:]:
            yield Block("output", lines[cut:])
    else:
        yield from _unfenced(lines, "output")


def _is_console(lines: list[Line]) -> bool:
    starts = (line.text.lstrip() for line in lines if _IMPORT.match(_PROMPT.sub("", line.text, 1)))
    return {text.startswith(">>> ") for text in starts} == {True}


def _console(lines: list[Line], kind: Literal["prose", "output"]) -> Iterator[Block]:
    first = next(at for at, line in enumerate(lines) if line.text.lstrip().startswith(">>> "))
    pairs = pairwise([*lines[first:], Line(0, "")])
    yield Block(kind, lines[:first])
    yield Block("code", [_typed(*pair) for pair in pairs if _PROMPT.match(pair[0].text)])
    yield Block(kind, [line for line in lines[first:] if not _PROMPT.match(line.text)])


def _typed(line: Line, answer: Line) -> Line:
    """A console shows the value of an expression, which a script has to print."""
    text = _PROMPT.sub("", line.text, 1)
    tree = parse(text) if line.text.startswith(">>> ") and "print" not in text else None
    is_shown = answer.text and not (_PROMPT.match(answer.text) or _OUTPUT.match(answer.text))
    if is_shown and tree and tree.body and isinstance(node := tree.body[0], ast.Expr):
        text = f"print(repr({ast.get_source_segment(text, node)}))"
    return Line(line.number, text)


def _unfenced(lines: list[Line], kind: Literal["prose", "output"]) -> Iterator[Block]:
    """Blocks of `kind`, and between them the runs of lines that are Python."""
    if kind == "prose":
        lines = [Line(x.number, strip_quotes(x.text, quote_depth(x.text))) for x in lines]
    if _is_console(lines):
        yield from _console(lines, kind)
        return
    start = index = 0
    while index < len(lines):
        end = _code_run(lines, index)
        if end > index:
            yield Block(kind, lines[start:index])
            yield Block("code", dedent(lines[index:end]))
            start = end
        index = max(end, index + 1)
    yield Block(kind, lines[start:])


def _code_run(lines: list[Line], start: int) -> int:
    """Where the script that starts at `start` ends; `start` itself if none starts there."""
    first = lines[start].text
    if not (_CODE_SHAPED.match(first) or first.lstrip().startswith(("import ", "@"))):
        return start
    if (start and _FRAME.search(lines[start - 1].text)) or not _is_code(statement_at(lines, start)):
        return start
    index = end = start
    count, imports = 0, False
    while index < len(lines):
        statement = statement_at(lines, index)
        index += len(statement.lines)
        if statement.is_filler:
            if _SECTION.match(statement.text):
                break
        elif _is_code(statement):
            end, count = index, count + 1
            imports |= statement.keyword in ("import", "from")
        elif statement.tree is None and _CODE_SHAPED.match(statement.text):
            # A typing mistake must not cut the script short: it is kept, to be named later.
            end = index = index - len(statement.lines) + 1
        elif len(unwrap(lines[index - len(statement.lines) - 1 : index])) > len(statement.lines):
            # Not even the tail of a wrapped comment.
            break
    return end if count >= 3 or (imports and count >= 2) or end - start >= 4 else start


def _is_code(statement: Statement) -> bool:
    """Whether it is Python that does something: `Description` and `TVM: main` parse too."""
    if statement.tree is None or not statement.tree.body:
        return False
    node = statement.tree.body[-1]
    if isinstance(node, ast.AnnAssign):
        return node.value is not None and not re.match(r"\w*(Error|Exception)", statement.text)
    if isinstance(node, ast.Expr):
        is_docstring = statement.text.startswith(('"""', "'''")) or statement.text == "..."
        is_call = isinstance(node.value, ast.Call) and not re.match(r"\w+ \(", statement.text)
        return is_docstring or is_call or isinstance(node.value, ast.Yield | ast.Await)
    return True


def _sections(block: Block) -> Iterator[Block]:
    section = Block("prose", [])
    for line in block.lines:
        if heading := _HEADING.match(line.text):
            yield section
            section = Block("prose", [], next(group for group in heading.groups() if group))
        section.lines.append(line)
    yield section
