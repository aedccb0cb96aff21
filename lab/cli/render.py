"""Print the result of a single `lab run` as text."""

import textwrap
from collections import Counter
from collections.abc import Sequence

from lab.cli.output import say_fields, say_marked
from lab.outcome.compare import Comparison
from lab.outcome.describe import describe
from lab.outcome.excerpt import matched_lines
from lab.outcome.model import Frame, Outcome
from lab.result import EnvironmentFacts, Result
from lab.text import format_seconds, listed

_SHOWN_PACKAGES = (
    "apache-tvm-ffi",
    "numpy",
    "onnx",
    "onnxruntime",
    "scipy",
    "torch",
    "torchvision",
)
_FRAMES_OF_EACH_KIND = 4
_MAX_LISTED = 5


def show_result(result: Result, extra_packages: Sequence[str] = ()) -> None:
    """Print a result's verdict, failure, stack frames and environment.

    `extra_packages` names packages whose versions are shown in addition to the usual ones.
    """
    say_marked(result.verdict, f" {title_of(result)}")
    outcome, signature = result.outcome, result.signature or result.observed
    change = result.change
    others = outcome.others[result.verdict == "passed" :] if outcome else ()
    also = [x.headline[:160] for x in others if x.kind not in ("ok", "exit")]
    say_fields(
        ("failure", _format_failure(outcome) if outcome and outcome.kind != "ok" else None),
        ("printed", listed(matched_lines(result.signature, result.output()), _MAX_LISTED)),
        ("compared", _format_comparison(result.comparison) if result.comparison else None),
        ("tests", _format_tests(result)),
        ("category", ", in ".join(filter(None, (result.category, result.operator)))),
        ("model", ", ".join(f"{name} {value}" for name, value in model_figures(result).items())),
        ("frames", _format_frames(outcome) if outcome else None),
        ("also", listed(also, _MAX_LISTED)),
        ("signature", describe(signature) if signature else None),
        ("reason", result.reason),
        ("runs", _format_runs(result) if result.runs > 1 else None),
        ("kept", listed(result.kept, _MAX_LISTED)),
        (
            "stand-in",
            "This is a stand-in, and not the report's own script or files."
            if result.stand_in
            else None,
        ),
        ("change", f"{change}. To find the commit:\n{change.bisect}" if change else None),
        *(_environment_fields(result.environment, extra_packages) if result.environment else []),
        *(("deviation", textwrap.fill(str(d), 86)) for d in result.deviations),
        (
            "time",
            f"{result.seconds.prepare:.1f} s to prepare, {result.seconds.run:.1f} s to run",
        ),
        ("log", result.log),
    )


def title_of(result: Result, name: str | None = None) -> str:
    """Return a line that names the case and the TVM, and says if the verdict was expected."""
    variant = "" if result.variant == "default" else f" ({result.variant})"
    title = f"{name or result.case}{variant} on TVM {result.tvm_name}"
    if result.caveat:
        return f"{title}, but {result.caveat}"
    if result.verdict == result.expected:
        return f"{title}, as expected"
    if result.expected and result.outcome:
        return f"{title}, but expected {result.expected}"
    return f"{title}, so it looks fixed" if result.looks_fixed else title


def model_figures(result: Result) -> dict[str, str]:
    """Return what was measured of a model, as text by its label."""
    times = {"compile": result.compile_seconds, "latency": result.latency_seconds}
    figures = {name: format_seconds(seconds) for name, seconds in times.items() if seconds}
    if result.max_error is not None:
        figures["error"] = f"{result.max_error:.2g} of its limit"
    return figures


def _format_failure(outcome: Outcome) -> str:
    """Return the failure's headline and up to four more lines of its message."""
    rest = [line for line in (outcome.message or "").strip().splitlines()[1:] if line.strip()]
    return "\n".join(line[:200] for line in [outcome.headline, *rest[:4]])


def _format_comparison(comparison: Comparison) -> str:
    """Format each line of the report above the run's line in its place."""
    lines = [
        f"report: {' '.join(x.reported.split())[:160]}\n"
        f"run:    {'the same' if x.seen == x.reported else ' '.join((x.seen or '-').split())[:160]}"
        for x in comparison.lines
    ]
    return listed(lines, _MAX_LISTED)


def _format_tests(result: Result) -> str:
    counts = Counter(test.outcome for test in result.tests)
    return ", ".join(f"{count} {ending}" for ending, count in counts.most_common())


def _format_runs(result: Result) -> str:
    """Describe how many of the repeated runs ended in each way."""
    ways = (": ".join(filter(None, (f"{x.runs} {x.verdict}", x.failure))) for x in result.tallies)
    shown = listed([x[:160] for x in ways], _MAX_LISTED)
    count = f"reproduced in {result.reproductions} of {result.runs}\n" if result.signature else ""
    return count + shown


def _format_frames(outcome: Outcome) -> str:
    """Format the script's own stack frame and TVM's innermost Python and native frames.

    The JSON output has all the frames.
    """
    site = outcome.frames[-1:] if outcome.signal else ()
    frames = [frame for frame in outcome.frames if not frame.is_plumbing or frame in site]
    frames = [frame for frame in frames if outcome.signal or frame.in_tvm or not frame.native]
    python = [frame for frame in frames if not frame.native]
    native = [frame for frame in frames if frame.native]
    if outcome.kind == "signal":
        native = [frame for frame in native if frame.named or frame is native[-1]]
    keep = _FRAMES_OF_EACH_KIND if outcome.kind == "signal" else 2
    inner = (
        [frame for frame in python[1:] if frame.in_tvm]
        or [x for x in python[1:] if x.file == python[0].file]
        or python[1:]
    )
    shown = [*python[:1], *inner[-keep:], *native[-keep:]]
    return "\n".join(map(_format_frame, shown))


def _format_frame(frame: Frame) -> str:
    if not frame.named or not frame.file:
        return frame.function
    return f"{frame.file}{f':{frame.line}' if frame.line else ''} in {frame.function}"


def _environment_fields(
    facts: EnvironmentFacts, extra_packages: Sequence[str]
) -> list[tuple[str, str]]:
    """Return the "versions" and "ran in" fields that describe a run's environment."""
    tvm = facts.tvm
    commit = f" ({tvm.commit[:10]})" if tvm.commit else ""
    if tvm.built_from != tvm.commit:
        commit = f"{commit[:-1]}, library from {str(tvm.built_from)[:10]})"
    tools = {"TVM": f"{tvm.version or ''}{commit}".strip(), "Python": facts.python}
    tools |= {"LLVM": facts.llvm, "CUDA": facts.cuda}
    packages = {
        name: v for name, v in facts.packages.items() if name in (*_SHOWN_PACKAGES, *extra_packages)
    }
    place = f"{facts.gpu.name}, driver {facts.gpu.driver}" if facts.gpu else facts.device
    lines = (
        ", ".join(f"{k} {v}" for k, v in versions.items() if v) for versions in (tools, packages)
    )
    return [
        ("versions", "\n".join(filter(None, lines))),
        ("ran in", ", ".join(filter(None, (facts.runtime, facts.image, place)))),
    ]
