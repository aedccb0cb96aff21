import pytest

from lab.intake.facts.versions.stated import stated_versions
from lab.intake.text.parse import clean_lines, read_report


def stated(text):
    return stated_versions(read_report(clean_lines(text)))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("| TVM | 0.26.0 |\n| Python | 3.11 |", {"tvm": "0.26.0", "python": "3.11"}),
        ("TVM version:\n\n0.12.0", {"tvm": "0.12.0"}),
        ("- **TVM commit**: `abc1234`", {"commit": "abc1234"}),
        (
            "GIT_COMMIT_HASH: abc1234def\nLLVM_VERSION: 15.0.7",
            {"commit": "abc1234def", "llvm": "15.0.7"},
        ),
        ("TVM: https://github.com/apache/tvm/commit/abc1234", {"commit": "abc1234"}),
        ("I use python3.8 and llvm-12", {"python": "3.8", "llvm": "12"}),
        ("torch==2.1.0+cu118", {"torch": "2.1.0+cu118"}),
        ("ONNX Runtime: 1.17.0\nONNX: 1.15", {"onnxruntime": "1.17.0", "onnx": "1.15"}),
        ("apache-tvm-ffi 0.1.12", {"apache-tvm-ffi": "0.1.12"}),
        ("CUDA 12.1 (driver 530.30)", {"cuda": "12.1"}),
        ("TVM: 0.26.0 (worked on 0.25.0)", {"tvm": "0.26.0"}),
        ("It works on TVM 0.25.0, but I use TVM 0.26.0", {"tvm": "0.26.0"}),
        ("TVM version: 0.19 dev", {"tvm": "0.19.dev"}),
        ("tvm: the unity branch", {"branch": "unity"}),
        ("numpy     1.26.0\npsutil    5.9.0", {"numpy": "1.26.0", "psutil": "5.9.0"}),
        ("gcc (Debian 12.2.0-14) 12.2.0", {"compiler": "12.2.0"}),
        ("-- The CXX compiler identification is GNU 9.4.0", {"compiler": "9.4.0"}),
        ('PRETTY_NAME="Debian GNU/Linux 12 (bookworm)"', {"debian": "12"}),
        ("[01:02:03] /t/llvm_instance.cc:9: Error: Using LLVM 18.1.8 with x", {"llvm": "18.1.8"}),
        (f"It crashes on {'ab12' * 10} for me", {"commit": "ab12" * 10}),
        ("TVM: 0.9.dev0-abc1234-dirty", {"tvm": "0.9.dev0", "commit": "abc1234"}),
        ("(tvm0.12) me@box-abc12345:~/llvm-9$ ./run", {}),
        ("TVM runs in the pod worker-5d78c9869-x2x4f", {}),
        ("That command is only in CMake 3.24+.", {}),
        ("Python 3.9.7 (default)\n[GCC 7.5.0] on linux", {"python": "3.9.7"}),
        ("CUDA: 470.57", {}),
        ("| NVIDIA-SMI 535.1 Driver Version: 535.1 CUDA Version: 12.2 |", {}),
        ("This was introduced by TVM commit abc1234.", {}),
        ("LLVM commit: abc1234", {}),
        ("relax commit: abc1234", {}),
        ("TVM: https://github.com/someone/tvm/commit/abc1234", {}),
        ("See https://github.com/apache/tvm/blob/abc1234/src/a.cc in TVM", {}),
        ("LLVM >= 15, Python 3.8+, ONNX opset 13, numpy~=1.19.2", {}),
        # A value apart from its name.
        ("Name: apache-tvm\nVersion: 0.14.dev27", {"tvm": "0.14.dev27"}),
        (">>> tvm.__version__\n'0.8.dev0'", {"tvm": "0.8.dev0"}),
        ("```\n>>> import onnx\n>>> print(onnx.__version__)\n1.8.0\n```", {"onnx": "1.8.0"}),
        ("```\nimport tvm\nprint(tvm.__version__)\nprint(torch.__version__)\n```\n0.14\n2.1", {}),
        ("$ python -c 'print(tvm.__version__, torch.__version__)'\n0.14.0 2.1.0", {}),
        ("```\nimport torch\nprint(torch.__version__)\nrun()\n```\n\nIt prints:\n1.5", {}),
        ("```\nimport torch\nprint(torch.__version__)\nrun()\n```\n1.5", {}),
        ("$ llvm-config --version\n12.0.1", {"llvm": "12.0.1"}),
        ("| TVM | LLVM |\n|---|---|\n| 0.12.0 | 14 |", {"tvm": "0.12.0", "llvm": "14"}),
        # Spellings.
        ("OS: Ubunut-22.04, python38/llvm-10", {"ubuntu": "22.04", "python": "3.8", "llvm": "10"}),
        ("ubuntu1804_64, tvm0.9dev", {"ubuntu": "18.04", "tvm": "0.9.dev"}),
        ("OS: Ubuntu jammy", {"ubuntu": "22.04"}),
        ("I'm using windows11.", {"other-os": "windows 11"}),
        ("\u6211\u7684tvm\u7248\u672c\u662f0.14.0\uff0c", {"tvm": "0.14.0"}),
        ("LLVM: ~~11.0.0~~ 13.0.0", {"llvm": "13.0.0"}),
        # Words that do not say that a version works.
        ("I am working with TVM 0.26.0 and Python 3.12.", {"tvm": "0.26.0", "python": "3.12"}),
        ("I use TVM 0.26.0 on a model with fixed shapes.", {"tvm": "0.26.0"}),
        ("I use TVM 0.26.0 and want to run some passes.", {"tvm": "0.26.0"}),
        ("It is fixed in TVM 0.27.0.", {}),
        ("The script passes on TVM 0.25.0.", {}),
        ("It was working fine with TVM 0.25.0.", {}),
        # Old and new.
        ("Previously I had LLVM 15.\nNow I run LLVM 18.1.8.", {"llvm": "18.1.8"}),
        ("It crashes since I moved TVM from v0.17.0 to v0.18.0.", {"tvm": "0.18.0"}),
        ("Good: TVM 0.17.0\nBad: TVM 0.18.0", {"tvm": "0.18.0"}),
        ("On TVM 0.12.0 there is no such error.", {}),
        ("It has been wrong since commit abc1234.", {}),
        # What tools print.
        ("Cuda compilation tools, release 11.4, V11.4.120", {"cuda": "11.4.120"}),
        ("CUDA used to build PyTorch: 11.8", {}),
        ("-- Set TVM_LLVM_VERSION=150", {"llvm": "15.0"}),
        ("platform linux -- Python 3.9.5, pytest-7.0.1", {"python": "3.9.5", "pytest": "7.0.1"}),
        ("Python: 3.10.1 | (main) [GCC 13.3.0]", {"python": "3.10.1"}),
        (
            "Linux version 5.4 (b@c) (gcc (Ubuntu 9.4.0-1ubuntu1~20.04) 9.4.0) #1",
            {"ubuntu": "20.04"},
        ),
        ("In /usr/include/c++/9/vector:3", {"compiler": "9"}),
        (
            r"C:\\Py\\site-packages\\tvm-0.7.dev1-py3.7-win-amd64.egg\\tvm",
            {"tvm": "0.7.dev1", "python": "3.7", "other-os": "Windows"},
        ),
        # Numbers and words that only look like versions and names.
        ("TVM: 0.25 ms\nPyTorch: 1.53\nORT: [0.5, 1.5]", {}),
        ("The pooling windows overlap.", {}),
        ("torch-mlir 1.2\nonnx-tf 1.10.0\naarch64-linux-gnu-g++ 7.5.0\narm gcc 10.3", {}),
    ],
)
def test_what_is_a_pin_and_what_is_not(text, expected):
    assert {name: found.value for name, found in stated(text).items()} == expected


@pytest.mark.parametrize(
    ("text", "subject", "value", "doubt"),
    [
        ("# [Bug] No build with LLVM 19", "llvm", "19", "title"),
        ("The guide says to install LLVM 15 first, as I recall.", "llvm", "15", "passing"),
        ("I tried LLVM 10, 11 and 12.", "llvm", "10", "also gives 11"),
        ("It fails on the 0.12.0dev0 branch.", "tvm", "0.12.0.dev0", "does not say"),
        ("I use the 1.7.1 version of PyTorch.", "torch", "1.7.1", "before the name"),
        ("The ONNX version that came with it is 1.9.0.", "onnx", "1.9.0", "other words"),
        ("TVM: v0.10.0 (dev)", "tvm", "0.10.0", "development"),
        ("GPU: driver 525.60, CUDA 12.0", "cuda", "12.0", "driver"),
        ("No rule for /usr/lib/llvm-14/lib/x.a", "llvm", "14", "implied"),
        ("Python: 3.7\n/opt/lib/python3.6/os.py", "python", "3.7", "line 2 gives 3.6"),
        ("Hello.\nIt is broken at abc1234 for the two of us.", "commit", "abc1234", "passing"),
    ],
)
def test_what_is_less_than_certain_is_a_guess(text, subject, value, doubt):
    found = stated(text)[subject]
    assert found.value == value
    assert doubt in found.doubt


def test_the_most_exact_of_agreeing_values_is_taken():
    found = stated("Python: 3.8\nplatform linux -- Python 3.8.5\n/lib/python3.8/")["python"]
    assert (found.value, found.line.number, found.doubt) == ("3.8.5", 2, None)


@pytest.mark.parametrize(
    "heads",
    [
        ("ann opened on Jun 3, 2023", "bo commented on Jun 4, 2023", "ann commented last week"),
        ("ann June 3, 2023, 1:00pm #1", "bo June 4, 2023, 2:00pm #2", "ann June 5, 3:00pm #3"),
        ("ann opened a new issue, #5:", "bo commented on issue #5:", "ann commented on issue #5:"),
    ],
    ids=["github", "forum", "mail"],
)
def test_only_the_reporters_posts_state_anything(heads):
    bodies = ("TVM: 0.12.0", "LLVM: 9\n/lib/python3.6/os.py", "TVM: 0.13.0\nCUDA: 11.8")
    found = stated("\n".join(f"{head}\n{body}" for head, body in zip(heads, bodies, strict=True)))
    assert {name: (each.value, each.doubt) for name, each in found.items()} == {
        "tvm": ("0.12.0", None),
        "cuda": ("11.8", "it is from a later post"),
    }


def test_two_values_make_a_guess_that_names_the_other():
    found = stated("Python: 3.9\nPython: 3.11")["python"]
    assert (found.value, found.doubt) == ("3.9", "line 2 gives 3.11")


def test_a_listed_value_outweighs_one_in_passing():
    found = stated("The notes of the release for LLVM 14 speak of this change.\nLLVM: 16")["llvm"]
    assert (found.value, found.doubt) == ("16", None)
