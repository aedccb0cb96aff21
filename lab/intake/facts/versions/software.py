"""The software that reports mention: how each name is spelled, and which versions are plausible."""

import re

_ANY_VERSION = r"\d{1,2}(\.\d{1,3}){1,3}(?!\d).*"
_SPELLED_AS_NAMED = (
    # These are the frameworks that TVM imports models from, and the tools that make those models.
    *("keras", "mxnet", "gluoncv", "jax", "jaxlib", "flax", "oneflow", "coremltools", "timm"),
    *("transformers", "diffusers", "tokenizers", "safetensors", "sentencepiece", "ultralytics"),
    *("torchvision", "torchaudio", "triton", "onnxscript", "onnxoptimizer", "tf2onnx"),
    *("protobuf", "flatbuffers", "h5py", "pillow", "pandas", "sympy", "matplotlib"),
    # These are the dependencies of TVM, of its build and of its tests.
    *("scipy", "attrs", "cloudpickle", "decorator", "psutil", "tornado", "xgboost", "synr"),
    *("cython", "setuptools", "pytest", "pluggy"),
)
# Lab installs only these packages because a report names them. Each maps to a pattern for how
# reports spell it.
PACKAGES = {
    "apache-tvm-ffi": r"(?:apache[-_])?tvm[-_ ]ffi",
    "onnxruntime": r"onnx[-_ ]?runtime(?:[-_]gpu)?|ort",
    "onnxsim": r"onnxsim|onnx-simplifier",
    "onnx": "onnx",
    "torch": "(?:py)?torch",
    "tflite": r"tf[- ]?lite|tensorflow[- ]lite",
    "tensorflow": "tensorflow(?:[-_][gc]pu)?|tf",
    "paddlepaddle": "paddle(?:paddle)?(?:-gpu)?",
    "numpy": "numpy",
    "ml-dtypes": "ml[-_]dtypes",
    "typing-extensions": "typing[-_]extensions",
    "scikit-learn": "scikit[-_]learn|sklearn",
    # The regular opencv-python needs a display, so the headless package is substituted.
    "opencv-python-headless": "opencv[-_]python(?:[-_]headless)?",
    **{name: name for name in _SPELLED_AS_NAMED},
}
_SPELLINGS = {
    **PACKAGES,
    "tvm": r"(?:apache[-_/ ])?(?:incubator-)?tvm(?:-cu\d+)?|tlcpack(?:[-_](?:nightly|cu\d+))*",
    "python": "c?python",
    "llvm": "llvm(?:-config|dev)?",
    "compiler": r"gcc(?:/g\+\+)?|g\+\+",
    "cuda": "cuda(?:[-_ ]?toolkit)?|nvcc",
    "cmake": "cmake",
    "ubuntu": "[kx]?u[abnut]{4,6}",  # It is often mistyped.
    "debian": "debian",
    "other-os": r"mac ?os(?: ?x)?|macbook|mac|os ?x|darwin|apple (?:silicon|m\d)|windows"
    r"|win(?=[ -]?(?:7|10|11|64)\b)|cent ?os|rhel|red ?hat|fedora|arch ?linux|rocky|alma ?linux"
    r"|manjaro|amazon linux|(?:open)?suse|nixos|gentoo|freebsd|alpine|linux mint|pop!?_?os"
    r"|raspbian|raspberry pi os|(?:open)?euler(?:os)?|kylin",
    # These are recognized so that their versions and commits are not attributed to the software
    # named before them.
    "other": r"driver|cudnn|mlc[-_ ]?(?:llm|ai)|clang|rocm|tensorrt|cutlass|dlpack|dmlc-core"
    r"|opset|kernel|glibc|opencl|vulkan|android|ndk|zephyr|jetpack|xcode|nnvm|conda|docker",
}
_NAMES = list(_SPELLINGS)
SUBJECT = re.compile(
    r"\b(?=[a-z])(?<!\D\.)(?<!\w-)(?<![a-z_/.]/)(?<!^/)(?<![\s\"'=(~]/)(?:"
    + "|".join(f"({pattern})" for pattern in _SPELLINGS.values())
    + r")(?![a-z]|/\S|[._-](?!_*version|v?\d|commit)[a-z_])",
    re.I,
)
# The bounds exclude a driver version labelled "CUDA", an opset, a year and a measured value.
_PLAUSIBLE = {
    **dict.fromkeys(PACKAGES, _ANY_VERSION),
    **dict.fromkeys(
        ("torch", "tensorflow", "tflite", "numpy"), rf"(?=[0-2]\.[12]?\d(?!\d)){_ANY_VERSION}"
    ),
    **dict.fromkeys(("onnx", "onnxruntime"), rf"(?=[01]\.[1-4]?\d(?!\d)){_ANY_VERSION}"),
    "tvm": r"0\.[1-9]\d?(?!\d).*",
    "python": r"[23]\.\d\d?(\.\d\d?)?",
    "llvm": r"([3-9]|[12]\d)(\.\d\d?){0,2}",
    "compiler": r"([4-9]|1\d)(\.\d){0,2}",
    "cuda": r"([7-9]|1\d)(\.\d(\.\d{1,3})?)?",
    "cmake": r"[234]\.\d\d?(\.\d\d?)?",
    "ubuntu": r"[12]\d\.(04|10)(\.\d+)?",
    "debian": r"([89]|1\d)(\.\d+)?",
}
CODE_NAMES = {
    "ubuntu": {"trusty": "14.04", "xenial": "16.04", "bionic": "18.04", "focal": "20.04"}
    | {"jammy": "22.04", "noble": "24.04"},
    "debian": {"stretch": "9", "buster": "10", "bullseye": "11", "bookworm": "12", "trixie": "13"},
}


def subject_of(match: re.Match[str]) -> str:
    """Return the canonical name, such as `torch`, of the software that `SUBJECT` matched."""
    return _NAMES[(match.lastindex or 1) - 1]


def version_of(subject: str, written: str) -> str | None:
    """Return the version `written` in normal form, or None if `subject` has no such version."""
    if not written.isascii():
        return None
    public, plus, local = written.lower().partition("+")
    public = re.sub(r"(?<=\d)[ _-]?(?=dev|post)", ".", public)
    if subject == "ubuntu":
        public = re.sub(r"^(\d[02468])(?:04|\.4)?$", r"\1.04", public)
    elif subject == "python":
        public = re.sub(r"^([23])(\d\d?)$", r"\1.\2", public)
    elif subject == "llvm":
        public = re.sub(r"(?<=\d)(git|svn|[.-]?rc\d*)$", "", public)
    if not re.fullmatch(_PLAUSIBLE.get(subject, r"(?!)"), public):
        return None
    return public + plus + local if subject in PACKAGES else public
