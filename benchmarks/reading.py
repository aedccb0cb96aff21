"""How many of the pins and the failures that reports state `lab import` gets right.

python benchmarks/reading.py FOLDER

FOLDER holds the reports and `labels.json`, a list of {"file", "pins", "unclear", "same", "other"}.
All but `file` may be left out.

`pins` maps each thing that a report states to the values that are right: {"tvm": ["0.14.dev0"],
"os": ["ubuntu 20.04"], "torch": ["2.1.0"]}. Any other system is "other". A value under `unclear`
is not judged.

`same` lists runs that show the reported failure, and `other` runs that do not, each as {"kind",
"type", "message", "output"}. A signature is right if it matches every one of `same`, none of
`other`, and not a silent pass, unless that is the failure.
"""

import json
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

from packaging.version import InvalidVersion, Version

from lab.intake.draft import Draft
from lab.intake.facts.frames import cpp_function_names, python_frames
from lab.intake.importer import import_report
from lab.intake.remote import Sites
from lab.intake.report import Line
from lab.outcome.frames import is_library
from lab.outcome.model import Frame, Outcome
from lab.outcome.parse import abort_message
from lab.outcome.signature import mismatch
from lab.python_source import statement_at
from lab.settings import Settings

VERDICTS = (
    "right",
    "right, as a guess",
    "missed",
    "wrong, as a guess",
    "wrong, silently",
    "not stated, as a guess",
    "not stated, silently",
)


def read_pins(draft: Draft) -> dict[str, tuple[str, bool]]:
    """What the draft took the report to state, and whether it is marked as a guess."""
    pins = {name: (x.value, bool(x.doubt)) for name, x in draft.pins.items() if name != "date"}
    if re.fullmatch(r"\d{4}-\d\d-\d\d", pins.get("tvm", ("",))[0]):
        del pins["tvm"]  # Main on the report's day stands in; it was not read.
    if "base" in pins:
        base, guess = pins.pop("base")
        pins["os"] = base.replace(":", " "), guess
    for name, found in draft.packages.items():
        if "==" in found.value:
            pins[name] = found.value.split("==")[1].removesuffix(".*"), bool(found.doubt)
    for found in draft.deviations:
        name, wanted = found.value.pin, found.value.wanted
        wanted = {"os": "other", "base": wanted.replace(":", " ")}.get(name, wanted)
        pins["os" if name == "base" else name] = wanted, bool(found.doubt)
    return pins


def canonical(name: str, value: str) -> object:
    value = value.lower()
    if name == "os":
        return re.sub(r"(ubuntu \d+\.\d+|debian \d+).*", r"\1", value)
    if re.fullmatch(r"[0-9a-f]{7,40}", value):
        return value[:7]
    try:
        # A build's local part, such as +cpu, is no version; 0.8 and 0.8.0 are one.
        return Version(Version(value.replace(" ", "")).public)
    except InvalidVersion:
        return value


def judge(label: dict, read: dict[str, tuple[str, bool]]) -> dict[str, str]:
    verdicts = {}
    stated, unclear = label["pins"], label.get("unclear", {})
    for name in sorted(stated.keys() | read.keys()):
        if name not in read:
            verdicts[name] = "missed"
            continue
        value, guess = read[name]
        how = "as a guess" if guess else "silently"
        if canonical(name, value) in [canonical(name, x) for x in stated.get(name, [])]:
            verdicts[name] = "right, as a guess" if guess else "right"
        elif name in stated:
            verdicts[name] = f"wrong, {how}"
        elif canonical(name, value) not in [canonical(name, x) for x in unclear.get(name, [])]:
            verdicts[name] = f"not stated, {how}"
    return verdicts


def outcome_in(run: dict, script: str) -> Outcome:
    """A real run has its frames and its statement from the harness; a label, from its output."""
    printed, fields = run.get("output", ""), {k: v for k, v in run.items() if k != "output"}
    lines = [Line(0, text.strip()) for text in printed.splitlines()]
    pasted = python_frames(lines)[:: -1 if "most recent call first" in printed else 1]
    frames = [Frame(function=frame.function) for frame in pasted]
    if run["kind"] == "signal":
        frames += [Frame(function=name, native=True) for name in cpp_function_names(lines)[::-1]]
        fields["message"] = abort_message(printed) if run["type"] == "SIGABRT" else None
    own = [x.source.partition("  #")[0] for x in pasted if not (x.path or is_library(x.file))]
    statement = own[-1] if own else None
    for number, text in enumerate(script.splitlines(), 1):
        if own and text.strip() == own[-1]:
            statement = statement_at(script.encode(), number)
    return Outcome(**fields, frames=frames, statement=statement)


def signature_fault(label: dict, draft: Draft, script: str) -> str | None:
    if draft.signature is None:
        return "missed"

    def differs(run: dict) -> str | None:
        printed = f"{run.get('output', '')}\n{run.get('message', '')}"
        return mismatch(draft.signature.value, outcome_in(run, script), printed)

    if reason := next(filter(None, map(differs, label["same"])), None):
        return f"misses the reported failure: {reason}"
    is_silent = any(run["kind"] == "ok" and not run.get("output") for run in label["same"])
    others = [*label.get("other", ()), *[{"kind": "ok"}] * (not is_silent)]
    loose = [run for run in others if not differs(run)]
    return f"also matches {loose[0]}" if loose else None


def main(folder: Path) -> None:
    counts: Counter[str] = Counter()
    signatures: list[bool] = []
    labels = json.loads((folder / "labels.json").read_text())
    with tempfile.TemporaryDirectory() as scratch:
        settings = Settings(home=Path(scratch, "home"), offline=True)
        for label in labels:
            file = label["file"]
            done = import_report(str(folder / file), settings, Sites(), output=Path(scratch, file))
            if "same" in label:
                fault = signature_fault(label, done.draft, (done.folder / "repro.py").read_text())
                signatures.append(fault is None)
                if fault:
                    print(f"{file}: signature {fault}")
            if "pins" not in label:
                continue
            read = read_pins(done.draft)
            for name, verdict in judge(label, read).items():
                counts[verdict] += 1
                if not verdict.startswith("right"):
                    stated, got = label["pins"].get(name), read.get(name, [None])[0]
                    print(f"{file}: {name} {verdict}: stated {stated}, read {got}")
    if signatures:
        print(f"\n{sum(signatures)} of {len(signatures)} signatures are right")
    stated = sum(len(label.get("pins", ())) for label in labels)
    if not stated:
        return
    right = counts["right"] + counts["right, as a guess"]
    print(f"\n{right} of {stated} stated pins in {len(labels)} reports ({right / stated:.1%})")
    for verdict in VERDICTS:
        print(f"{counts[verdict]:5} {verdict}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
