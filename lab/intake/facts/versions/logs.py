"""Finds versions in program output: in version banners, and in the paths in logs and tracebacks."""

import re
from collections.abc import Iterator

from lab.intake.facts.versions.claim import Claim, Weight
from lab.intake.facts.versions.software import PACKAGES, version_of
from lab.intake.report import Report
from lab.intake.text.lines import LONG_LINE

_VERSION = r"(\d+(?:\.\d+)*)"
_FULL_VERSION = r"(\d+\.\d+(?:\.?(?:\d+|dev\d*|rc\d+|post\d+))*)"
_EQUALS = r"""["']? ?[:=] ?["']?"""


def _table(*rows: tuple[str, str]) -> list[tuple[str, re.Pattern[str]]]:
    return [(subject, re.compile(pattern)) for subject, pattern in rows]


# These match the version that a tool prints for itself. The groups of a pattern, joined by dots,
# are the version.
_BANNERS = _table(
    ("compiler", rf"(?i)(?<![\w(-])(?:gcc|[gc]\+\+|cc)(?: version)?:? \([^()]*\) {_VERSION}"),
    ("compiler", rf"\bC(?:XX)? compiler identification is GNU {_VERSION}"),
    ("cuda", rf"CUDA compiler identification is NVIDIA {_VERSION}"),
    ("cuda", rf"Cuda compilation tools, release (?:[\d.]+, V)?{_VERSION}"),
    ("cuda", rf'Found CUDA(?:Toolkit)?: .*version "{_VERSION}"'),
    ("cuda", rf"""\bCUDA_VERSION["']: ["']{_VERSION}"""),
    ("llvm", rf"llvm_instance\.cc.*Using LLVM {_VERSION}"),
    ("llvm", r"(?:Found |Set |-D)TVM_LLVM_VERSION=(\d\d?)(\d)\b"),
    ("llvm", rf"""\bLLVM_VERSION["']: ["']{_VERSION}"""),
    ("llvm", rf"-- Found LLVM:? {_VERSION}"),
    ("python", rf"platform \w+ -- Python {_VERSION}"),
    ("python", rf'Found Python\w*: .*version "{_VERSION}"'),
    ("pytest", rf" -- Python .*\bpytest-{_VERSION}"),
    ("pluggy", rf" -- Python .*\bpluggy-{_VERSION}"),
    ("commit", rf"GIT_COMMIT_HASH{_EQUALS}([0-9a-f]{{7,40}})\b"),
    ("tvm", rf"""["'](?:tvm_version|TVM_VERSION)["']: ["']{_FULL_VERSION}"""),
    ("ubuntu", r'(?:PRETTY_NAME|DISTRIB_DESCRIPTION)="?Ubuntu (\d\d\.\d\d)'),
    ("debian", r'PRETTY_NAME="?Debian GNU/Linux (\d+)'),
)
# These look like versions of the reporter's setup, but are not.
_NOISE = re.compile(
    r"^[>\s]*(?:\([^()]*\) ?)*\[?[\w.\[\]-]+@[\w.-]+[: ][^$#%]*[$#%](?: |$)"  # a shell's prompt
    r"|NVIDIA-SMI.*"  # the newest CUDA that the driver could run
    r"|(?<=\) \()gcc(?= .*#\d)"  # what built the kernel, in /proc/version
    r"|(?<=\[)(?:GCC|Clang) [^\]]*"  # what built Python, in its banner
)
# An installer chose these paths, so they show the version that actually ran.
_PATHS = _table(
    ("python", r"[/\\](?:lib|lib64|bin|include)[/\\]python(\d\.\d+)(?![\d.])"),
    ("python", r"-py(\d\.\d+)[-.]\S*egg|\.cpython-(3)(\d+)m?[-.]|[/\\]Python(3)(\d+)[/\\-]"),
    ("python", r"\bbuild/(?:lib|temp)\.[\w.-]+-([23]\.\d+)\b|Python\.framework/Versions/(\d\.\d+)"),
    ("tvm", rf"\btvm-{_FULL_VERSION}(?:\+\w+)?(?:-py\d|\.dist-info|\.egg|-cp\d)"),
    ("commit", r"\btvm-\d[\w.]+\+g([0-9a-f]{7,40})\b"),
    ("compiler", r"/usr/(?:include/c\+\+|lib/gcc/x86_64-[\w-]+)/(\d[\d.]*)/"),
    ("cmake", r"/share/cmake-(\d\.\d+)/Modules"),
    ("macOS", r"-macosx[-_]\d|libtvm\w*\.dylib|\] on darwin|platform darwin"),
    ("Windows", r"-win[-_]amd64|\] on win32|platform win32|\btvm\w*\.dll"),
)
_EGG = re.compile(rf"-packages[/\\](\w+)-{_FULL_VERSION}(?:-py\d|\.dist-info)")
# These are weaker evidence: people chose the names, or they belong to something other than the
# failing setup.
_IMPLYING_NAMES = _table(
    ("llvm", rf"(?i)(?:/|\+|=|\blib)llvm(?:-config|-project|-build|org)?[-_@]?{_VERSION}"),
    ("llvm", rf"USE_LLVM\W+llvm-config-{_VERSION}"),
    ("cuda", r"(?i)[/\\]cuda[-_:\\/]v?(\d+\.\d)|libcudart\.so\.((?:[7-9]|10)\.\d)"),
    ("compiler", rf"/(?:gcc|g\+\+)[-/]{_VERSION}\b"),
    (
        "tvm",
        rf"[/\\](?:apache-|incubator-)?tvm(?:-src)?[-_]?v?{_FULL_VERSION}(?:\.tar|[/\\]|-incub)",
    ),
    ("python", r"[-_/\\(]py(?:thon)?(3)\.?(\d\d?)(?:[/\\)_\"]|$)|-cp(3)(\d+)-"),
    ("ubuntu", r"ubuntu[\d.]*~(\d\d\.\d\d)|~(\d\d\.\d\d)[.\d]*-Ubuntu|-ubuntu(\d\d\.04)\b"),
    ("macOS", r"(?<![\w:/])/Users/\w|/opt/homebrew/|\.dylib\b|/Xcode\.app/|AppleClang"),
    ("Windows", r"\b[C-H]:[\\/]+\w|WinError|Microsoft Visual Studio|\bMSVC\b"),
)
_ADDRESS = re.compile(r"https?://\S+")


def without_noise(text: str) -> str:
    """Remove text with misleading versions, such as a shell prompt or nvidia-smi's header."""
    return _NOISE.sub("", text)


def is_banner(text: str) -> bool:
    """Return whether a line is just one tool's version banner.

    Such a line must not be read as a sentence, because its other numbers would be misleading.
    """
    is_list = len(text) > 120 or re.search(r"[,;|] ?[A-Z]\w+:", text)
    return not is_list and any(pattern.search(text) for _, pattern in _BANNERS)


def printed_versions(report: Report) -> Iterator[Claim]:
    """Yield a claim for each version in the banners and paths that the reporter pasted."""
    for block in report.blocks:
        for line in () if block.by_another else block.lines:
            text = _ADDRESS.sub("", without_noise(line.text[:LONG_LINE]))
            for subject, written, weight in _versions_in_line(text, is_code=block.kind == "code"):
                if subject in ("macOS", "Windows"):
                    yield Claim("other-os", subject, line, weight, block.reply)
                elif value := written if subject == "commit" else version_of(subject, written):
                    yield Claim(subject, value, line, weight, block.reply)


def _versions_in_line(text: str, is_code: bool) -> Iterator[tuple[str, str, Weight]]:
    """Yield the subject, version text and weight of each banner or versioned path in a line."""
    tables = [(_BANNERS, Weight.LISTED)]
    if not is_code:
        tables += [(_PATHS, Weight.PATH), (_IMPLYING_NAMES, Weight.IMPLIED)]
    for table, weight in tables:
        for subject, pattern in table:
            if found := pattern.search(text):
                yield subject, ".".join(filter(None, found.groups())), weight
    if (egg := _EGG.search(text)) and (name := egg[1].lower().replace("_", "-")) in PACKAGES:
        yield name, egg[2], Weight.PATH
