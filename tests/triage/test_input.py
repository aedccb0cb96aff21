"""What `lab triage` refuses before it runs anything."""

import pytest


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["empty"], "holds no report"),
        (["report.md", "--repo", "empty"], "not a git repository"),
        (["report.md", "--output", "report.md"], "Cannot make"),
        (["gone.md"], "Cannot read gone.md"),
    ],
)
def test_bad_input_names_its_cause(lab, arguments, words):
    (lab.cwd / "empty").mkdir()
    lab.script("# Odd\n```python\nimport tvm\ntvm.go()\n```", "report.md")
    done = lab("triage", *arguments)
    assert (done.code, words in done.stderr, "Running" in done.stderr) == (2, True, False), done
