"""Write the text of a bug report, under the headings of TVM's issue template."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from lab.case.model import Case, package_name
from lab.case.onnx import is_model
from lab.case.variants import command_line
from lab.export.attachment import ATTACHMENT
from lab.export.regression import RegressionTest
from lab.outcome.excerpt import excerpt
from lab.outcome.model import Outcome
from lab.python_source import decode_script
from lab.report.bisect.model import BisectReport
from lab.report.markdown import block, code
from lab.result import Result
from lab.trial import Setup

_OUTPUT_LINES = 40
_LINE_LENGTH = 400
_FRAMES = 8
_TITLE_LENGTH = 120
_SCRIPT_LENGTH = 30_000  # GitHub limits a whole issue to 65,536 characters.
# The issue lists only these packages and the pinned ones. The rest are in requirements.txt.
_KEY_PACKAGES = ("apache-tvm-ffi", "numpy", "onnx", "onnxruntime", "torch", "torchvision")
# Text that Markdown or GitHub could interpret as markup, a link, a mention or a reference.
_MARKUP = re.compile(r"[^\w ,.:;'\"()=+/%?!-]|\b_|_\b|://|www\.|\bGH-\d|:\S+:", re.IGNORECASE)


@dataclass(frozen=True)
class Failure:
    """How a failing run of a script ended, and what it printed."""

    outcome: Outcome
    output: str


@dataclass(frozen=True)
class Issue:
    """The content of a GitHub bug report. Every fact in it comes from an actual run."""

    result: Result
    failure: Failure  # of the script that the issue shows
    setup: Setup  # with the case as it is attached
    under_pytest: bool
    system: str
    test: RegressionTest
    left_out: Sequence[str]
    bisects: Sequence[BisectReport]

    @property
    def case(self) -> Case:
        return self.setup.case

    def text(self) -> str:
        imports = self.result.category in ("unsupported operator", "import error")
        sections = {
            "Expected behavior": self._expected(),
            "Actual behavior": "\n\n".join(
                [*self._actual(), *map(_bisect_paragraph, self.bisects)]
            ),
            "Environment": "\n".join(f"- {line}" for line in self._environment()),
            "Steps to reproduce": "\n\n".join(self._steps()),
            "Triage": "* needs-triage" + "\n* frontend:onnx" * imports,
        }
        parts = [f"# {self._title()}", *(f"### {name}\n\n{x}" for name, x in sections.items())]
        return "\n\n".join(parts) + "\n"

    def _title(self) -> str:
        result, title = self.result, self.case.spec.title
        # A bare script or model, or a case reduced from one, has only a file name as its title.
        if not self.case.path.is_dir() or re.fullmatch(r".*\.(py|onnx)|test_\w+", title):
            title = self._headline()
        title = re.sub(r"^\[bug\] *", "", " ".join(title.split()), flags=re.IGNORECASE)
        if len(title) > _TITLE_LENGTH:
            title = title[:_TITLE_LENGTH].rsplit(" ", 1)[0] + "..."
        if result.operator and result.operator not in title:
            title = f"{result.operator}: {title}"
        tags = "[Bug][ONNX]" if result.category else "[Bug]"
        return f"{tags} {code(title) if _MARKUP.search(title) else title}"

    def _headline(self) -> str:
        """Return a one-line description of the failure, for a case that has no useful title."""
        outcome = self.failure.outcome
        if self.result.category == "wrong result":
            return str(self.result.outcome).removeprefix("AssertionError: ")
        if outcome.kind == "ok":
            return f"Wrong result from {self.case.name}"
        places = [x for x in outcome.frames if x.in_tvm and x.named and not x.is_plumbing]
        crashed = outcome.kind in ("signal", "timeout") and places
        return f"{outcome} in {places[-1].function}" if crashed else str(outcome)

    def _expected(self) -> str:
        if self.result.category:
            return "TVM imports, compiles and runs the model, and its outputs match the reference."
        return "The script below runs to its end and gives the right result."

    def _actual(self) -> list[str]:
        """Return the paragraphs of the "Actual behavior" section."""
        result, outcome = self.result, self.failure.outcome
        if result.category == "wrong result" and result.outcome:
            detail = " ".join(map(code, (result.outcome.message or "").splitlines()[1:2]))
            ending = f"It gives a wrong result. {detail}".strip()
            if result.operator:
                ending += f"\n\nThe first value that differs comes from {code(result.operator)}."
        elif outcome.kind == "ok":
            ending = "It prints a wrong result."
        elif outcome.kind == "timeout":
            ending = f"It hangs, and was stopped after {self.setup.limits.seconds:g} seconds."
        else:
            ending = f"It fails with {code(str(outcome)[:_LINE_LENGTH])}."
        if result.runs > 1 and result.reproductions:
            ending += f" That happened in {result.reproductions} of {result.runs} runs."
        shown = excerpt(result.signature, self.failure.output, _OUTPUT_LINES)
        parts = [ending, *[block(shown)] * bool(shown)]
        if outcome.kind in ("signal", "timeout"):
            frames = [x for x in reversed(outcome.frames) if x.named and (x.in_tvm or not x.native)]
            rows = [f"{x.function}  ({x.file}{f':{x.line}' if x.line else ''})" for x in frames]
            parts += ["Where, innermost first:", block("\n".join(rows[:_FRAMES]))] * bool(rows)
        return parts

    def _environment(self) -> list[str]:
        result, facts = self.result, self.result.environment
        assert facts is not None
        if result.build == "wheel":
            tvm = f"{result.ref}, the apache-tvm wheel from PyPI"
        else:
            tvm = f"{facts.tvm.version}, built from commit {facts.tvm.commit}"
        key_packages = {*_KEY_PACKAGES, *map(package_name, self.setup.pins.packages)}
        stated = {
            "OS": f"{self.system}, x86-64",
            "TVM": tvm,
            "Python": facts.python,
            # A wheel bundles its own LLVM, so the reporter did not choose that version.
            "LLVM": facts.llvm if result.build != "wheel" else None,
            "g++": facts.compiler,
            "CUDA": facts.cuda,
            "GPU": facts.gpu.name if facts.gpu else None,
            **{name: version for name, version in facts.packages.items() if name in key_packages},
        }
        return [f"{name}: {value}" for name, value in stated.items() if value]

    def _steps(self) -> list[str]:
        """Return the paragraphs of the "Steps to reproduce" section."""
        case, variant = self.case, self.setup.variant
        script = decode_script(case.read(variant.script), variant.script).rstrip()
        shown = len(script) <= _SCRIPT_LENGTH and not is_model(case)
        parts = [f"Save this as {code(variant.script)}.", block(script, "python")] * shown
        names = sorted(case.files.keys() - {*self.left_out})
        listed = ", ".join(map(code, names[:10])) + " and more" * (len(names) > 10)
        parts.append(f"{code(ATTACHMENT)} holds {listed}, and every package's version. In it, run:")
        commands = [
            "pip install -r requirements.txt",
            command_line(case, variant, self.under_pytest),
        ]
        parts.append(block("\n".join(commands), "sh"))
        if private := ", ".join(map(code, case.spec.needs_env)):
            parts.append(f"Set {private} first. No value of a private variable is in this report.")
        if self.left_out:
            parts.append(f"Too large to attach: {', '.join(map(code, self.left_out[:10]))}.")
        if self.test.checked and self.test.file != variant.script:
            parts.append(f"{code(self.test.file)} is the same as a test, and fails under pytest.")
        return parts


def _bisect_paragraph(report: BisectReport) -> str:
    """Return a paragraph that states the answer of a bisect, with links."""
    after, lines = report.after, [f"Bisected: {report.headline}."]
    if report.status == "found" and after.commit:
        link = f"{report.web}/commit/{after.commit}" if report.web else code(after.commit)
        lines.append(f"{link} is {code(after.subject or '')}.")
    if report.compare:
        lines.append(f"All that changed: {report.compare}")
    return " ".join(lines)


def requirements(result: Result) -> str:
    """Return a requirements.txt that installs the run's packages in a plain virtual environment."""
    facts = result.environment
    assert facts is not None
    lines = [f"# It ran on Python {facts.python}."]
    packages = {"pytest": ""} | {name: f"=={v}" for name, v in facts.packages.items()}
    if result.build != "wheel":
        lines.append(f"# Build TVM itself from commit {facts.tvm.commit}.")
        packages = {x: v for x, v in packages.items() if not re.fullmatch("(apache-)?tvm.*", x)}
    tools = ("pip", "setuptools", "wheel")
    lines += [name + version for name, version in sorted(packages.items()) if name not in tools]
    return "\n".join(lines) + "\n"
