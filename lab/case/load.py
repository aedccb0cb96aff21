"""Loads a case from its folder, and reports errors with the line and the field at fault."""

import datetime
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tomli  # This is a compiled tomllib. Speed matters, as `lab list` reads every case.
from pydantic import BaseModel, ValidationError

from lab import state
from lab.case import model
from lab.case.files import CASE_FILE as CASE_FILE
from lab.case.files import LOCK_FILE as LOCK_FILE
from lab.case.files import Contents, check_script_size
from lab.case.model import Case, CaseFile
from lab.case.onnx import MODEL_FILE, is_legacy_model_script, runner_files, upgraded_signature
from lab.errors import InputError, did_you_mean
from lab.text import decode

_MAX_CASE_FILE = 100 << 10
_FORMAT_ADVICE = "`lab schema case` prints the format."
_TABLES: dict[str, type[BaseModel]] = {
    "pins": model.Pins,
    "signature": model.Signature,
    "reported": model.Reported,
    "limits": model.RunLimits,
    "fix": model.Fix,
    "confirmed": model.Confirmation,
    "needs": model.Attachment,
    "deviations": model.Deviation,
}


def load_case(folder: str | Path) -> Case:
    """Load the case from a folder that contains a `case.toml`."""
    folder = Path(folder).resolve()
    spec = read_case_file(folder / CASE_FILE)
    contents = Contents()
    contents.add_folder(folder)
    files, own_script = contents.files, folder / spec.script
    if MODEL_FILE in files and spec.script in files and is_legacy_model_script(own_script):
        spec = spec.replace(model=MODEL_FILE, signature=upgraded_signature(spec.signature))
    elif spec.model and (spec.script in files or spec.model not in files):
        raise InputError(
            f"{folder / CASE_FILE}: with `model`, the folder must contain {spec.model} and "
            f"must not contain {spec.script}.",
            "Add the model and remove the script, or leave out `model` to run your own script.",
        )
    if spec.model:
        files |= runner_files(spec.script)
    scripts = {spec.script, *(variant.script for variant in spec.variants.values())}
    for script in sorted(filter(None, scripts)):
        if script not in files:
            raise InputError(
                f"{folder / CASE_FILE}: the script {script} is not in the case's folder.",
                f"{did_you_mean(script, files)}Add it, or name another with `script`.",
            )
        if isinstance(path := files[script], Path):
            check_script_size(path, path.stat().st_size)
    bundled = folder.parent == state.bundled("cases")
    return Case(folder.name, folder, spec, bundled=bundled, **vars(contents))


def read_case_file(path: Path) -> CaseFile:
    try:
        if path.stat().st_size > _MAX_CASE_FILE:
            raise InputError(f"{path} is larger than the limit, 100 kB.", "Move data into files.")
        text = decode(path.read_bytes())
    except OSError as error:
        raise InputError(
            f"{path}: {error.strerror}.", "Check the path and its permissions."
        ) from None
    return parse_case_file(text, path)


def parse_case_file(text: str, path: Path) -> CaseFile:
    """Parse and validate the text of a `case.toml`. `path` is used only in error messages."""
    try:
        # Floats stay as they were typed, or `python = 3.10` would mean 3.1.
        document = tomli.loads(text, parse_float=str)
    except tomli.TOMLDecodeError as error:
        raise _syntax_error(error, text, path) from None
    state.check_format(document.get("format"), path)
    version = document.pop("format", state.FORMAT)
    try:
        return CaseFile.model_validate({**_numbers_as_text(document), "format": version})
    except ValidationError as error:
        raise _field_error(error, text, path) from None


def _numbers_as_text(value: Any) -> Any:
    """Convert the integers and dates in parsed TOML to strings, recursively.

    Values such as `llvm = 10` and `tvm = 2024-01-31` name versions and are not quantities.
    """
    if isinstance(value, dict):
        return {key: _numbers_as_text(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_numbers_as_text(item) for item in value]
    if isinstance(value, int | datetime.date) and not isinstance(value, bool):
        return str(value)
    return value


def _syntax_error(error: tomli.TOMLDecodeError, text: str, path: Path) -> InputError:
    lines = text.split("\n")
    found = re.fullmatch(r"(.*) \(at (?:line (\d+), column \d+|end of document)\)", str(error))
    number = int(found[2]) if found and found[2] else len(lines)
    line = lines[number - 1].strip()
    if character := re.search("[\u2018\u2019\u201c\u201d\u00a0\u200b]", lines[number - 1]):
        advice = (
            f"It contains the typographic character U+{ord(character[0]):04X}: retype it in ASCII."
        )
    elif "\\" in line:
        advice = "Put a pattern with backslashes in 'single quotes'."
    else:
        advice = 'This file is TOML: text and versions go in quotes, as in tvm = "0.26.0".'
    return InputError(
        f"{path}, line {number}: {found[1] if found else error}: {line[:200]}", advice
    )


def explain(error: ValidationError) -> tuple[tuple[str | int, ...], str]:
    """Return the location and a readable message for the validation error to fix first."""
    # A misspelt key also makes the right one missing; the misspelling is the cause.
    first = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    message = {
        "extra_forbidden": "there is no such key",
        "missing": "it is missing",
        "tuple_type": 'it must be a list, as in ["a", "b"]',
        "model_type": "it must be a table, under a heading in brackets",
    }.get(first["type"], first["msg"].removeprefix("Value error, "))
    # A part with brackets names a mapping's key or a union's branch, and is not in the file.
    return tuple(part for part in first["loc"] if "[" not in str(part)), message


def _field_error(error: ValidationError, text: str, path: Path) -> InputError:
    location, message = explain(error)
    keys = [part for part in location if isinstance(part, str)]
    advice = _FORMAT_ADVICE
    if message == "there is no such key":
        advice = _advice_for_key(keys) + advice
    field = f"{'.'.join(keys)}: " if keys else ""
    return InputError(f"{path}, line {_line_of(location, text)}: {field}{message}.", advice)


def _advice_for_key(keys: list[str]) -> str:
    """Return advice for an unknown key: the table where it belongs, or a similar valid key."""
    in_variant = len(keys) == 3 and keys[0] == "variants"
    table = model.Variant if in_variant else _TABLES.get("".join(keys[-2:-1]), CaseFile)
    if keys[-1] in CaseFile.model_fields:
        return f"`{keys[-1]}` goes above the first heading. "
    if keys[-1] in model.Pins.model_fields:
        return f"`{keys[-1]}` goes under [pins]. "
    return did_you_mean(keys[-1].lower(), table.model_fields)


def _line_of(location: Sequence[str | int], text: str) -> int:
    """Return the number of the line on which the key at `location` starts in the TOML `text`.

    If the key is missing, this falls back to the nearest enclosing table. The parser records no
    positions, so ever longer prefixes of the text are parsed until the key appears.
    """
    lines = text.split("\n")
    best, best_depth, start = 1, 0, 1
    for count in range(1, len(lines) + 1):
        try:
            value: Any = tomli.loads("\n".join(lines[:count]))
        except tomli.TOMLDecodeError:
            continue
        depth = 0
        for part in location:
            try:
                value = value[part]
            except (LookupError, TypeError):
                break
            depth += 1
        if depth > best_depth:
            best, best_depth = start, depth
        start = count + 1
    return best
