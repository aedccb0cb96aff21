"""Splits a report into blocks of prose, code and output, with or without Markdown fences."""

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
# This matches the start of output that was pasted into the same code fence as the script.
_OUTPUT = re.compile(r"\s*(?:Traceback \(most recent call last\)|!!!!!!!|(?i:output|result)s?:$)")
_FRAME = re.compile(r'File "|\bline \d+, in \S+$')
_CODE_SHAPED = re.compile(
    r"\s*(?:[\w.\[\], ]{1,80}? ?[-+*/]?= ?\S|[\w.]+\(|(?:def|class) \w+ ?[(:]|from [\w.]+ import)"
)
_SECTION = re.compile(r"#{2,4} [\w ]*(?:environment|behavio|triage|reproduce|error|output)", re.I)
# This many lines of a fenced block are examined to decide whether it is code.
_SAMPLE_LINES = 200
# Only this many lines are kept at each end of a long log. The middle contains neither versions nor
# the final error, and is slow to search.
_KEPT_LINES = 1000
# Reading a script takes about ten seconds and 300 MB for each megabyte of it.
MAX_SCRIPT_BYTES = 500_000
_IMPORT = re.compile(r"\s*(?:import|from) \w")
_PROMPT = re.compile(r"\s*(?:>>>|\.\.\.)(?: |$)")


def split_blocks(lines: list[Line]) -> list[Block]:
    """Split a report's lines into blocks of prose, code and output, shortening very long logs."""
    blocks: list[Block] = []
    posts = split_posts(lines)
    reporter = posts[0].author
    for post in posts:
        heading = ""
        by_another = bool(reporter and post.author and post.author != reporter)
        for block in _split_at_fences(post.lines):
            for part in _sections(block) if block.kind == "prose" else [block]:
                heading = part.heading or heading
                kept = part.lines
                if part.kind != "code" and len(kept) > 2 * _KEPT_LINES:
                    kept = kept[:_KEPT_LINES] + kept[-_KEPT_LINES:]
                blocks.append(Block(part.kind, kept, heading, post.is_reply, by_another))
    return blocks


def script_too_large(name: str) -> InputError:
    return InputError(
        f"{name} is over {MAX_SCRIPT_BYTES // 1000} kB, too large for a script.",
        "Move its data to a file that it loads, and give that with --attach.",
    )


def _limit_size(lines: list[Line]) -> list[Line]:
    """Return `lines`, reduced to their start and end if they exceed the size limit for a script.

    If the oversized text looks like a script rather than a log, raise `InputError` instead, before
    any of it is parsed.
    """
    if sum(len(line.text) + 1 for line in lines) <= MAX_SCRIPT_BYTES:
        return lines
    start = next(
        (i for i, x in enumerate(lines[:_KEPT_LINES]) if _IMPORT.match(x.text)), len(lines)
    )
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
    kept = lines[:_KEPT_LINES] + lines[max(len(lines) - _KEPT_LINES, _KEPT_LINES) :]
    return [Line(line.number, line.text[: 10 * LONG_LINE]) for line in kept]


def _split_at_fences(lines: list[Line]) -> Iterator[Block]:
    """Yield the blocks of one post, splitting its lines at Markdown code fences."""
    start = index = 0
    while index < len(lines):
        depth = quote_depth(lines[index].text)
        fence = FENCE.match(strip_quotes(lines[index].text, depth))
        if fence is None:
            index += 1
            continue
        yield from _split_unfenced(_limit_size(lines[start:index]), "prose")
        # Text after the opening fence normally names a language, but an import there is code.
        inside = [Line(lines[index].number, fence[2])] if fence[2].startswith("import ") else []
        for index in range(index + 1, len(lines)):  # noqa: B020
            text = strip_quotes(lines[index].text, depth)
            closes = text.endswith(fence[1])
            inside.append(Line(lines[index].number, text.rstrip(fence[1][0]) if closes else text))
            if closes:
                break
        yield from _split_fence_contents(dedent(_limit_size(inside)))
        start = index = index + 1
    yield from _split_unfenced(_limit_size(lines[start:]), "prose")


def _split_fence_contents(lines: list[Line]) -> Iterator[Block]:
    """Yield the code and output blocks that make up the contents of one code fence."""
    if any(line.text.startswith(">>> ") for line in lines[:1]) or _is_console(lines):
        yield from _split_console(lines, "output")
        return
    parses = parse("\n".join(line.text for line in lines)) is not None
    cut = next((i for i, line in enumerate(lines) if _OUTPUT.match(line.text)), len(lines))
    cut = len(lines) if parses else cut
    statements = [
        each
        for each in split(unwrap(lines[: min(cut, _SAMPLE_LINES)]))
        if not each.is_blank_or_comment
    ]
    code = sum(map(_is_code, statements))
    if code and (parses or (_is_code(statements[0]) and code >= 0.6 * len(statements))):
        yield Block("code", dedent(lines[:cut]))
        if lines[cut:]:
            yield Block("output", lines[cut:])
    else:
        yield from _split_unfenced(lines, "output")


def _is_console(lines: list[Line]) -> bool:
    """Return whether `lines` are a Python console transcript: all imports follow a `>>>` prompt."""
    starts = (line.text.lstrip() for line in lines if _IMPORT.match(_PROMPT.sub("", line.text, 1)))
    return {text.startswith(">>> ") for text in starts} == {True}


def _split_console(lines: list[Line], kind: Literal["prose", "output"]) -> Iterator[Block]:
    """Split a Python console transcript into the typed code and blocks of `kind` for the rest."""
    first = next(at for at, line in enumerate(lines) if line.text.lstrip().startswith(">>> "))
    pairs = pairwise([*lines[first:], Line(0, "")])
    yield Block(kind, lines[:first])
    yield Block("code", [_console_input(*pair) for pair in pairs if _PROMPT.match(pair[0].text)])
    yield Block(kind, [line for line in lines[first:] if not _PROMPT.match(line.text)])


def _console_input(line: Line, next_line: Line) -> Line:
    """Return a console input line as a line of a script, without its prompt.

    If `next_line` shows that the console echoed an expression's value, the expression is wrapped in
    `print(repr(...))` so that the script prints the same.
    """
    text = _PROMPT.sub("", line.text, 1)
    tree = parse(text) if line.text.startswith(">>> ") and "print" not in text else None
    is_shown = next_line.text and not (
        _PROMPT.match(next_line.text) or _OUTPUT.match(next_line.text)
    )
    if is_shown and tree and tree.body and isinstance(node := tree.body[0], ast.Expr):
        text = f"print(repr({ast.get_source_segment(text, node)}))"
    return Line(line.number, text)


def _split_unfenced(lines: list[Line], kind: Literal["prose", "output"]) -> Iterator[Block]:
    """Yield each run of Python lines as a code block, and the other lines as blocks of `kind`."""
    if kind == "prose":
        lines = [Line(x.number, strip_quotes(x.text, quote_depth(x.text))) for x in lines]
    if _is_console(lines):
        yield from _split_console(lines, kind)
        return
    start = index = 0
    while index < len(lines):
        end = _script_end(lines, index)
        if end > index:
            yield Block(kind, lines[start:index])
            yield Block("code", dedent(lines[index:end]))
            start = end
        index = max(end, index + 1)
    yield Block(kind, lines[start:])


def _script_end(lines: list[Line], start: int) -> int:
    """Return the index after the script that begins at `start`, or `start` if none begins there."""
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
        if statement.is_blank_or_comment:
            if _SECTION.match(statement.text):
                break
        elif _is_code(statement):
            end, count = index, count + 1
            imports |= statement.keyword in ("import", "from")
        elif statement.tree is None and _CODE_SHAPED.match(statement.text):
            # A typo must not cut the script short, so the line is kept and reported later.
            end = index = index - len(statement.lines) + 1
        elif len(unwrap(lines[index - len(statement.lines) - 1 : index])) > len(statement.lines):
            # The line is neither code nor the rest of a wrapped comment, so the script ends.
            break
    return end if count >= 3 or (imports and count >= 2) or end - start >= 4 else start


def _is_code(statement: Statement) -> bool:
    """Return whether a statement is Python that has an effect.

    Parsing alone is not enough, because prose such as `Description` or `TVM: main` also parses.
    """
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
    """Split a prose block at its headings, and yield one block for each section."""
    section = Block("prose", [])
    for line in block.lines:
        if heading := _HEADING.match(line.text):
            yield section
            section = Block("prose", [], next(group for group in heading.groups() if group))
        section.lines.append(line)
    yield section
