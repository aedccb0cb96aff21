"""The versions in what programs printed: their banners, and the paths in logs and tracebacks."""

import re
from collections.abc import Iterator

from lab.intake.facts.versions.claim import Claim, Weight
from lab.intake.facts.versions.software import PACKAGES, version_of
from lab.intake.report import Report
from lab.intake.text.lines import LONG_LINE

_V = r"(\d+(?:\.\d+)*)"
_FULL = r"(\d+\.\d+(?:\.?(?:\d+|dev\d*|rc\d+|post\d+))*)"
_IS = r"""["']? ?[:=] ?["']?"""


def _table(*rows: tuple[str, str]) -> list[tuple[str, re.Pattern[str]]]:
    return [(subject, re.compile(pattern)) for subject, pattern in rows]


# What a tool says of itself. The groups of a pattern, joined by dots, are the version.
_BANNERS = _table(
    ("compiler", rf"(?i)(?<![\w(-])(?:gcc|[gc]\+\+|cc)(?: version)?:? \([^()]*\) {_V}"),
    ("compiler", rf"\bC(?:XX)? compiler identification is GNU {_V}"),
    ("cuda", rf"CUDA compiler identification is NVIDIA {_V}"),
    ("cuda", rf"Cuda compilation tools, release (?:[\d.]+, V)?{_V}"),
    ("cuda", rf'Found CUDA(?:Toolkit)?: .*version "{_V}"'),
    ("cuda", rf"""\bCUDA_VERSION["']: ["']{_V}"""),
    ("llvm", rf"llvm_instance\.cc.*Using LLVM {_V}"),
    ("llvm", r"(?:Found |Set |-D)TVM_LLVM_VERSION=(\d\d?)(\d)\b"),
    ("llvm", rf"""\bLLVM_VERSION["']: ["']{_V}"""),
    ("llvm", rf"-- Found LLVM:? {_V}"),
    ("python", rf"platform \w+ -- Python {_V}"),
    ("python", rf'Found Python\w*: .*version "{_V}"'),
    ("pytest", rf" -- Python .*\bpytest-{_V}"),
    ("pluggy", rf" -- Python .*\bpluggy-{_V}"),
    ("commit", rf"GIT_COMMIT_HASH{_IS}([0-9a-f]{{7,40}})\b"),
    ("tvm", rf"""["'](?:tvm_version|TVM_VERSION)["']: ["']{_FULL}"""),
    ("ubuntu", r'(?:PRETTY_NAME|DISTRIB_DESCRIPTION)="?Ubuntu (\d\d\.\d\d)'),
    ("debian", r'PRETTY_NAME="?Debian GNU/Linux (\d+)'),
)
# These look like versions of the setup, and are not.
_NOISE = re.compile(
    r"^[>\s]*(?:\([^()]*\) ?)*\[?[\w.\[\]-]+@[\w.-]+[: ][^$#%]*[$#%](?: |$)"  # a shell's prompt
    r"|NVIDIA-SMI.*"  # the newest CUDA that the driver could run
    r"|(?<=\) \()gcc(?= .*#\d)"  # what built the kernel, in /proc/version
    r"|(?<=\[)(?:GCC|Clang) [^\]]*"  # what built Python, in its banner
)
# An installer chose these names, so they are what ran.
_PATHS = _table(
    ("python", r"[/\\](?:lib|lib64|bin|include)[/\\]python(\d\.\d+)(?![\d.])"),
    ("python", r"-py(\d\.\d+)[-.]\S*egg|\.cpython-(3)(\d+)m?[-.]|[/\\]Python(3)(\d+)[/\\-]"),
    ("python", r"\bbuild/(?:lib|temp)\.[\w.-]+-([23]\.\d+)\b|Python\.framework/Versions/(\d\.\d+)"),
    ("tvm", rf"\btvm-{_FULL}(?:\+\w+)?(?:-py\d|\.dist-info|\.egg|-cp\d)"),
    ("commit", r"\btvm-\d[\w.]+\+g([0-9a-f]{7,40})\b"),
    ("compiler", r"/usr/(?:include/c\+\+|lib/gcc/x86_64-[\w-]+)/(\d[\d.]*)/"),
    ("cmake", r"/share/cmake-(\d\.\d+)/Modules"),
    ("macOS", r"-macosx[-_]\d|libtvm\w*\.dylib|\] on darwin|platform darwin"),
    ("Windows", r"-win[-_]amd64|\] on win32|platform win32|\btvm\w*\.dll"),
)
_EGG = re.compile(rf"-packages[/\\](\w+)-{_FULL}(?:-py\d|\.dist-info)")
# People chose these names, or they are of something beside the setup.
_HINTS = _table(
    ("llvm", rf"(?i)(?:/|\+|=|\blib)llvm(?:-config|-project|-build|org)?[-_@]?{_V}"),
    ("llvm", rf"USE_LLVM\W+llvm-config-{_V}"),
    ("cuda", r"(?i)[/\\]cuda[-_:\\/]v?(\d+\.\d)|libcudart\.so\.((?:[7-9]|10)\.\d)"),
    ("compiler", rf"/(?:gcc|g\+\+)[-/]{_V}\b"),
    ("tvm", rf"[/\\](?:apache-|incubator-)?tvm(?:-src)?[-_]?v?{_FULL}(?:\.tar|[/\\]|-incub)"),
    ("python", r"[-_/\\(]py(?:thon)?(3)\.?(\d\d?)(?:[/\\)_\"]|$)|-cp(3)(\d+)-"),
    ("ubuntu", r"ubuntu[\d.]*~(\d\d\.\d\d)|~(\d\d\.\d\d)[.\d]*-Ubuntu|-ubuntu(\d\d\.04)\b"),
    ("macOS", r"(?<![\w:/])/Users/\w|/opt/homebrew/|\.dylib\b|/Xcode\.app/|AppleClang"),
    ("Windows", r"\b[C-H]:[\\/]+\w|WinError|Microsoft Visual Studio|\bMSVC\b"),
)
_ADDRESS = re.compile(r"https?://\S+")


def without_noise(text: str) -> str:
    return _NOISE.sub("", text)


def is_banner(text: str) -> bool:
    """Whether a line is a tool's alone. Read as a sentence, its other numbers would mislead."""
    is_list = len(text) > 120 or re.search(r"[,;|] ?[A-Z]\w+:", text)
    return not is_list and any(pattern.search(text) for _, pattern in _BANNERS)


def printed_versions(report: Report) -> Iterator[Claim]:
    for block in report.blocks:
        for line in () if block.by_another else block.lines:
            text = _ADDRESS.sub("", without_noise(line.text[:LONG_LINE]))
            for subject, written, weight in _in_line(text, is_code=block.kind == "code"):
                if subject in ("macOS", "Windows"):
                    yield Claim("other-os", subject, line, weight, block.reply)
                elif value := written if subject == "commit" else version_of(subject, written):
                    yield Claim(subject, value, line, weight, block.reply)


def _in_line(text: str, is_code: bool) -> Iterator[tuple[str, str, Weight]]:
    tables = [(_BANNERS, Weight.LISTED)]
    if not is_code:
        tables += [(_PATHS, Weight.PATH), (_HINTS, Weight.HINT)]
    for table, weight in tables:
        for subject, pattern in table:
            if found := pattern.search(text):
                yield subject, ".".join(filter(None, found.groups())), weight
    if (egg := _EGG.search(text)) and (name := egg[1].lower().replace("_", "-")) in PACKAGES:
        yield name, egg[2], Weight.PATH
