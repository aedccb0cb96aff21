"""A case as it was read from a report, and its `case.toml` with the origin of every value."""

import datetime
import re
from dataclasses import asdict, dataclass, field
from typing import Any

import tomlkit
from tomlkit.items import Item, Table

from lab import state
from lab.case.model import Attachment, Deviation, Signature
from lab.case.onnx import MODEL_FILE
from lab.intake.placing import Span
from lab.intake.report import REPORT_FILE, Found

_QUOTED = 60


@dataclass
class Draft:
    title: Found[str]
    url: Found[str] | None = None
    device: Found[str] | None = None
    pins: dict[str, Found[str]] = field(default_factory=dict)
    span: Found[Span] | None = None  # the commits that the traceback fits
    packages: dict[str, Found[str]] = field(default_factory=dict)  # name: requirement
    signature: Found[Signature] | None = None
    deviations: list[Found[Deviation]] = field(default_factory=list)
    needs: list[Found[Attachment]] = field(default_factory=list)
    missing: dict[str, str] = field(default_factory=dict)  # what: how to supply it
    repairs: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    is_model: bool = False  # It has no script, and an attached model runs in its place.

    def deviate(self, stated: Found[str], pin: str, wanted: str, used: str, reason: str) -> None:
        deviation = Deviation.of(pin, wanted, used, reason)
        self.deviations.append(Found(deviation, stated.line, stated.doubt))

    def as_json(self) -> dict[str, Any]:
        signature = self.signature
        return {
            "title": self.title.value,
            "report": self.url.value if self.url else None,
            "device": self.device.value if self.device else "cpu",
            "pins": {name: _traced(found, found.value) for name, found in self.pins.items()},
            "span": self._span_as_json(),
            "packages": {name: _traced(x, x.value) for name, x in self.packages.items()},
            "signature": _traced(signature, signature.value.model_dump()) if signature else None,
            "deviations": [x.value.model_dump() | _whence(x) for x in self.deviations],
            "missing": [{"what": what, "advice": how} for what, how in self.missing.items()],
            "repairs": self.repairs,
            "warnings": self.warnings,
        }

    def _span_as_json(self) -> dict[str, object] | None:
        if self.span is None:
            return None
        span = self.span.value
        dates = {"first_date": str(span.first_date), "last_date": str(span.last_date)}
        return asdict(span) | dates | {"line": _whence(self.span)["line"]}

    def as_toml(self) -> str:
        document = tomlkit.document()
        document.add(tomlkit.comment(f"Made by `lab import`. Line numbers are {REPORT_FILE}'s."))
        for what, how in self.missing.items():
            document.add(tomlkit.comment(f"Not found: {what}. {how}"))
        if self.span:
            document.add(tomlkit.comment(f"The traceback fits {self.span.value}."))
        document["format"] = state.FORMAT
        for key, found in (("title", self.title), ("report", self.url), ("device", self.device)):
            if found:
                document[key] = _noted(tomlkit.item(found.value), found)
        if self.is_model:
            document["model"] = MODEL_FILE
        document["pins"] = self._pins_table()
        if self.signature:
            document["signature"] = _table(self.signature)
        for key, entries in (("needs", self.needs), ("deviations", self.deviations)):
            if entries:
                document[key] = tables = tomlkit.aot()
                tables.extend(_table(entry) for entry in entries)
        return re.sub(r"(?<!\n)\n\[\[", "\n\n[[", tomlkit.dumps(document))

    def _pins_table(self) -> Table:
        table = tomlkit.table()
        for name, found in self.pins.items():
            value = datetime.date.fromisoformat(found.value) if name == "date" else found.value
            table[name] = _noted(tomlkit.item(value), found)
        if self.packages:
            packages = tomlkit.array()
            for found in self.packages.values():
                packages.add_line(found.value, comment=_origin(found) or None)
            packages.add_line(indent="")
            table["packages"] = packages
        return table


def _traced(found: Found[Any], value: object) -> dict[str, object]:
    return {"value": value} | _whence(found)


def _whence(found: Found[Any]) -> dict[str, object]:
    return {"line": found.line.number if found.line else None, "guess": found.doubt}


def _table(found: Found[Any]) -> Table:
    table = tomlkit.table()
    if note := _origin(found):
        table.add(tomlkit.comment(note))
    for key, value in found.value.model_dump(mode="json", exclude_defaults=True).items():
        literal = isinstance(value, str) and "\\" in value and "'" not in value
        table[key] = tomlkit.string(value, literal=True) if literal else value
    return table


def _noted(item: Item, found: Found[Any]) -> Item:
    note = _origin(found)
    return item.comment(note) if note else item


def _origin(found: Found[Any]) -> str:
    notes = [f"GUESS: {found.doubt}"] if found.doubt else []
    if found.line:
        text = " ".join(found.line.text[:400].split())
        notes.append(f"line {found.line.number}: {text[:_QUOTED]}{'...' * (len(text) > _QUOTED)}")
    return "; ".join(notes)
