"""The values extracted from a bug report, and their rendering as `case.toml` and as JSON."""

import datetime
import re
from dataclasses import asdict, dataclass, field
from typing import Any

import tomlkit
from tomlkit.items import Array, Item, Table

from lab import state
from lab.case.model import Attachment, Deviation, Reported, Signature
from lab.case.onnx import MODEL_FILE
from lab.intake.placing import Span
from lab.intake.report import REPORT_FILE, Found

# A comment in case.toml quotes at most this many characters of a report line.
_MAX_QUOTE = 60


@dataclass
class Draft:
    """The contents of a new case as extracted from a bug report, before any file is written.

    Each `Found` value records the report line that it came from and whether it is a guess.
    """

    title: Found[str]
    url: Found[str] | None = None
    device: Found[str] | None = None
    pins: dict[str, Found[str]] = field(default_factory=dict)
    span: Found[Span] | None = None  # the commits that match the report's traceback
    packages: dict[str, Found[str]] = field(default_factory=dict)  # package name -> requirement
    signature: Found[Signature] | None = None
    reported: Reported = field(default_factory=Reported)
    deviations: list[Found[Deviation]] = field(default_factory=list)
    needs: list[Found[Attachment]] = field(default_factory=list)
    missing: dict[str, str] = field(default_factory=dict)  # missing item -> how to supply it
    repairs: list[str] = field(default_factory=list)  # changes that lab made to the script
    warnings: list[str] = field(default_factory=list)
    is_model: bool = False  # The report has no script, so an attached ONNX model is run instead.

    def deviate(self, stated: Found[str], pin: str, wanted: str, used: str, reason: str) -> None:
        """Record a deviation from `pin`, with the report line and doubt of the `stated` value."""
        deviation = Deviation.of(pin, wanted, used, reason)
        self.deviations.append(Found(deviation, stated.line, stated.doubt))

    def as_json(self) -> dict[str, Any]:
        signature = self.signature
        return {
            "title": self.title.value,
            "report": self.url.value if self.url else None,
            "device": self.device.value if self.device else "cpu",
            "pins": {name: _value_as_json(found, found.value) for name, found in self.pins.items()},
            "span": self._span_as_json(),
            "packages": {name: _value_as_json(x, x.value) for name, x in self.packages.items()},
            "signature": _value_as_json(signature, signature.value.model_dump())
            if signature
            else None,
            "deviations": [x.value.model_dump() | _origin_as_json(x) for x in self.deviations],
            "missing": [{"what": what, "advice": how} for what, how in self.missing.items()],
            "repairs": self.repairs,
            "warnings": self.warnings,
        }

    def _span_as_json(self) -> dict[str, object] | None:
        if self.span is None:
            return None
        span = self.span.value
        dates = {"first_date": str(span.first_date), "last_date": str(span.last_date)}
        return asdict(span) | dates | {"line": _origin_as_json(self.span)["line"]}

    def as_toml(self) -> str:
        """Return the text of `case.toml`, with comments that give each value's report line."""
        document = tomlkit.document()
        document.add(tomlkit.comment(f"Made by `lab import`. Line numbers refer to {REPORT_FILE}."))
        for what, how in self.missing.items():
            document.add(tomlkit.comment(f"Not found: {what}. {how}"))
        if self.span:
            document.add(tomlkit.comment(f"The traceback fits {self.span.value}."))
        document["format"] = state.FORMAT
        for key, found in (("title", self.title), ("report", self.url), ("device", self.device)):
            if found:
                document[key] = _with_origin_comment(tomlkit.item(found.value), found)
        if self.is_model:
            document["model"] = MODEL_FILE
        document["pins"] = self._pins_table()
        if self.signature:
            document["signature"] = _table(self.signature)
        for key, entries in (("needs", self.needs), ("deviations", self.deviations)):
            if entries:
                document[key] = tables = tomlkit.aot()
                tables.extend(_table(entry) for entry in entries)
        if not (self.signature or self.is_model):
            document["reported"] = self._reported_table()
        return re.sub(r"(?<!\n)\n\[\[", "\n\n[[", tomlkit.dumps(document))

    def _reported_table(self) -> Table:
        table = tomlkit.table()
        table.add(tomlkit.comment("With no signature, each run is compared with these lines."))
        for key, value in self.reported.model_dump(mode="json", exclude_defaults=True).items():
            table[key] = item = tomlkit.item(value)
            if isinstance(item, Array):
                item.multiline(True)
        return table

    def _pins_table(self) -> Table:
        table = tomlkit.table()
        for name, found in self.pins.items():
            value = datetime.date.fromisoformat(found.value) if name == "date" else found.value
            table[name] = _with_origin_comment(tomlkit.item(value), found)
        if self.packages:
            packages = tomlkit.array()
            for found in self.packages.values():
                packages.add_line(found.value, comment=_origin_comment(found) or None)
            packages.add_line(indent="")
            table["packages"] = packages
        return table


def _value_as_json(found: Found[Any], value: object) -> dict[str, object]:
    """Return `value` as a JSON object, together with the report line and doubt of `found`."""
    return {"value": value} | _origin_as_json(found)


def _origin_as_json(found: Found[Any]) -> dict[str, object]:
    return {"line": found.line.number if found.line else None, "guess": found.doubt}


def _table(found: Found[Any]) -> Table:
    """Return the found pydantic model as a TOML table, headed by a comment on its origin."""
    table = tomlkit.table()
    if note := _origin_comment(found):
        table.add(tomlkit.comment(note))
    for key, value in found.value.model_dump(mode="json", exclude_defaults=True).items():
        literal = isinstance(value, str) and "\\" in value and "'" not in value
        table[key] = tomlkit.string(value, literal=True) if literal else value
    return table


def _with_origin_comment(item: Item, found: Found[Any]) -> Item:
    note = _origin_comment(found)
    return item.comment(note) if note else item


def _origin_comment(found: Found[Any]) -> str:
    """Return a TOML comment that quotes a value's report line and says if it is a guess."""
    notes = [f"GUESS: {found.doubt}"] if found.doubt else []
    if found.line:
        text = " ".join(found.line.text[:400].split())
        notes.append(
            f"line {found.line.number}: {text[:_MAX_QUOTE]}{'...' * (len(text) > _MAX_QUOTE)}"
        )
    return "; ".join(notes)
