import pytest

from lab import state

REPORT = """\
# An unknown type is not caught early

### Actual behavior
```
ValueError: unknown dtype `no-such-type`
```
### Environment
TVM 0.26.0
### Steps to reproduce
```python
import onnx, onnxruntime
import tvm
tvm.runtime.empty((1,), "no-such-type")
```
"""


def test_standard_input_with_json(lab):
    done = lab("import", "-", "--offline", "--json", stdin=REPORT).json
    assert done["path"] == "cases/case-an-unknown-type-is-not-caught"
    assert done["pins"] == {"tvm": {"value": "0.26.0", "line": 8, "guess": None}}
    assert done["signature"]["guess"]
    assert [each["what"] for each in done["missing"]] == ["date"]


@pytest.mark.parametrize("source", ["no-such-file", "."])
def test_a_source_that_cannot_be_read(lab, source):
    done = lab("import", source, "--offline", "--json")
    assert (done.code, done.json["error"]["kind"]) == (2, "input")


@pytest.mark.docker
def test_import_and_then_run_is_the_whole_of_the_work(lab):
    said = lab("import", lab.script(REPORT, "report.md"), "--offline").stdout
    assert "Next: lab run cases/case-report" in said
    assert lab("run", "case-report", "--json").json["verdict"] == "reproduced"


@pytest.mark.docker
@pytest.mark.parametrize(
    ("function", "verdict"), [("StorageObj::AllocTensor", "reproduced"), ("Tiler::Split", "failed")]
)
def test_a_pasted_crash_site_is_held_against_a_wheels_own(lab, function, verdict):
    script = (state.bundled("cases") / "case-20191/repro.py").read_text()
    crash = (
        f"Segmentation fault\n#0  tvm::Inlined::size ()\n#1  0x7f in tvm::runtime::{function} ()"
    )
    report = (
        f"# Branch\nTVM 0.26.0\n```\n{crash}\n```\n```\nimport onnx, onnxruntime\n{script}```\n"
    )
    lab("import", "-", "--offline", "-o", "crash", stdin=report)
    assert lab("run", "./crash", "--json").json["verdict"] == verdict
