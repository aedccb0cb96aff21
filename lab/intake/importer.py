"""Creates a case folder from a bug report. Nothing in the report is run, imported or unpickled."""

import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from lab.case.load import CASE_FILE, parse_case_file
from lab.case.model import Attachment
from lab.case.onnx import MODEL_FILE
from lab.folders import new_folder, require_new
from lab.intake.draft import Draft
from lab.intake.facts.data_files import missing_files
from lab.intake.facts.failure.find import find_signature
from lab.intake.facts.failure.prints import Prints
from lab.intake.facts.failure.reported import find_reported
from lab.intake.facts.script import Script, find_script
from lab.intake.facts.versions.stated import stated_versions
from lab.intake.pins import add_pins, add_script_requirements
from lab.intake.remote import Sites
from lab.intake.report import REPORT_FILE, SCRIPT_FILE, Found, Line, Report
from lab.intake.sources import attachments
from lab.intake.sources.read import read_file, read_source
from lab.intake.text.blocks import MAX_SCRIPT_BYTES, script_too_large
from lab.intake.text.lines import split_lines
from lab.intake.text.parse import clean_lines, read_report
from lab.intake.tvm_pin import add_tvm
from lab.python_source import syntax_error, undefined_names
from lab.settings import Settings, load_settings

_PLACEHOLDER_SCRIPT = 'raise SystemExit("The report has no script. Write it here.")\n'


@dataclass(frozen=True)
class Imported:
    """The result of importing a bug report: the new case folder and what was put into it.

    `draft` contains the values extracted from the report, and `files` names the attachments.
    `name` is what the folder is called unless the user names it.
    """

    folder: Path
    draft: Draft
    files: list[str]
    name: str = ""


def import_report(
    source: str | Path,
    settings: Settings | None = None,
    sites: Sites | None = None,
    attach: Sequence[Path] = (),
    output: str | Path | None = None,
) -> Imported:
    """Create a case in a new folder from a bug report.

    `source` is a file, `-` for standard input, a GitHub issue's number or URL, or the URL of a
    topic on the TVM forum. `attach` lists extra files or folders to copy into the case. `output` is
    the new folder, which defaults to one under `cases/`.
    """
    source, settings, sites = str(source), settings or load_settings(), sites or Sites()
    lines = clean_lines(read_source(source, settings, sites))
    report = read_report(lines)
    name = _case_name(report, source)
    folder = Path(output) if output else Path("cases", name)
    require_new(folder)
    draft = Draft(report.title or Found(_default_title(report)), report.url)
    links = attachments.attachment_links(report, sites)
    with tempfile.TemporaryDirectory(prefix="lab-import-") as scratch:
        files, failures = attachments.gather(links, attach, Path(scratch), settings)
        script = find_script(report) or _attached_script(files)
        stated = stated_versions(report)
        add_tvm(draft, report, stated, script.text if script else "", settings, sites)
        add_pins(draft, stated)
        _add_signature(draft, report, script)
        draft.warnings += failures
        text = (
            _prepare_script(draft, script, files, links)
            if script
            else _placeholder_script(draft, files)
        )
        case_file = draft.as_toml()
        parse_case_file(case_file, folder / CASE_FILE)
        with new_folder(folder) as staging:
            attachments.copy_into(staging, files)
            if text is not None:
                (staging / SCRIPT_FILE).write_text(text, "utf-8")
            (staging / CASE_FILE).write_text(case_file, "utf-8")
            kept = "\n".join(line.text for line in lines).rstrip() + "\n"
            (staging / REPORT_FILE).write_text(kept, "utf-8", "replace")
    return Imported(folder, draft, sorted(files), name)


def _case_name(report: Report, source: str) -> str:
    """Return a case name from the report's issue or topic number, file name or title."""
    if report.url and (found := re.search(r"/(issues|pull|t/[^/]+)/(\d+)", report.url.value)):
        return f"{'forum' if found[1].startswith('t/') else 'case'}-{found[2]}"
    label = Path(source).stem if source != "-" else report.title.value if report.title else ""
    return "-".join(["case", *re.findall(r"[a-z0-9]+", label.lower())[:6]])[:60]


def _default_title(report: Report) -> str:
    """Return a title for a report that has none: its issue number, or its first sentence."""
    if report.url and (number := re.search(r"/issues/(\d+)", report.url.value)):
        return f"Issue {number[1]}"
    prose = [x.text for block in report.blocks if block.kind == "prose" for x in block.lines]
    sentences = [x for x in prose if x.count(" ") > 4 and not re.search(r"#\d|^\W|^\w+: ", x)]
    sentence = (
        re.split(r"(?<=\w\w)[.:!?](?:\s|$)", sentences[0])[0] if sentences else "Imported report"
    )
    return sentence if len(sentence) <= 80 else sentence[:77].rsplit(" ", 1)[0] + "..."


def _add_signature(draft: Draft, report: Report, script: Script | None) -> None:
    """Set the draft's signature, and warn if it can never match or would match too much."""
    draft.signature, draft.reported = find_signature(report, script), find_reported(report, script)
    if draft.signature is None:
        draft.missing["signature"] = "Lab compares each run with the report's text instead."
        return
    signature = draft.signature.value
    if (
        script
        and (signature.output or "").startswith((r"^\s", r"\A"))
        and Prints(script.text).is_silent
    ):
        draft.warnings.append(
            "The failure is in output that the script never prints, so a run will pass. "
            f"Make {SCRIPT_FILE} print it."
        )
    has_text = signature.output or (signature.message and signature.kind == "exception")
    if not (has_text or signature.frames or signature.statement):
        what = " or ".join(signature.types) or signature.kind
        advice = " After a first run, add its frames to the signature." if signature.types else ""
        draft.warnings.append(
            f"The report does not show where it fails, so any {what} matches.{advice}"
        )


def _attached_script(files: dict[str, Path]) -> Script | None:
    """Remove the only attached `.py` file from `files` and return it as the case's script.

    Return None unless exactly one `.py` file is attached.
    """
    name = _only_file(files, ".py")
    if name is None:
        return None
    if files[name].stat().st_size > MAX_SCRIPT_BYTES:
        raise script_too_large(name)
    lines = split_lines(read_file(str(files.pop(name))).rstrip())
    return Script(lines, [f"took the script from the attached {name}"], attached=True)


def _prepare_script(
    draft: Draft, script: Script, files: dict[str, Path], links: dict[str, Found[str]]
) -> str:
    """Record in the draft what the script needs and what is wrong with it; return its text."""
    draft.repairs += script.repairs
    draft.warnings += script.warnings
    add_script_requirements(draft, script, files)
    _supply_files(draft, script, files, links)
    if error := syntax_error(script.text):
        describe_line = script.describe_line(error.lineno or 1)
        draft.warnings.append(f"The script does not compile. Fix {describe_line}: {error.msg}.")
    for name, number in undefined_names(script.text).items():
        draft.warnings.append(f"`{name}` is never defined: {script.describe_line(number)}.")
    return script.text


def _placeholder_script(draft: Draft, files: dict[str, Path]) -> str | None:
    """Return a placeholder script for a report that contains no script.

    If exactly one ONNX model is attached, set up the draft to run that model and return None,
    because such a case needs no script.
    """
    model = _only_file(files, ".onnx")
    if model is None:
        draft.missing["script"] = f"Write it in {SCRIPT_FILE}, or give it with --attach."
        return _PLACEHOLDER_SCRIPT
    files[MODEL_FILE], draft.is_model = files.pop(model), True
    for name in ("onnx", "onnxruntime"):
        draft.packages.setdefault(name, Found(name))
    draft.repairs.append(f"the report has no script, so the case runs the attached {model}")
    return None


def _only_file(files: dict[str, Path], suffix: str) -> str | None:
    """Return the name of the only file that ends in `suffix`, or None if there is not just one."""
    names = [name for name in files if name.endswith(suffix)]
    return names[0] if len(names) == 1 else None


def _supply_files(
    draft: Draft, script: Script, files: dict[str, Path], links: dict[str, Found[str]]
) -> None:
    """Put each data file where the script looks for it, or record that the file is missing.

    A path that points outside the case folder is rewritten in the script to a bare file name.
    """
    for wanted, number in missing_files(script.text, files).items():
        path = PurePosixPath(wanted.replace("\\", "/"))
        name = str(path)
        if path.is_absolute() or ".." in path.parts or re.search("[~:]", name):
            name = path.name.replace(":", "_")
            _replace_path_in_script(script, wanted, name)
            draft.repairs.append(f"the script now reads {name} in place of {wanted}")
        # GitHub accepts only some file extensions, so people upload model.onnx.txt.
        same_name = [x for x in files if PurePosixPath(x).name in (path.name, f"{path.name}.txt")]
        if name not in files and len(same_name) == 1:
            files[name] = files.pop(same_name[0])
        if name not in files:
            source = ", ".join(link.value for link in links.values()) or "the reporter"
            draft.needs.append(Found(Attachment(file=name, source=source), script.origin(number)))
            draft.missing[name] = "Copy it into the case's folder, or import again with --attach."


def _replace_path_in_script(script: Script, old: str, new: str) -> None:
    for quote in "\"'":
        for written in (old, old.replace("\\", "\\\\")):
            before, after = quote + written + quote, quote + new + quote
            script.lines = [Line(x.number, x.text.replace(before, after)) for x in script.lines]
