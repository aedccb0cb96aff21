"""`lab bisect --resume` with no other word on which bisect is meant."""

import json

from typer.testing import CliRunner

from lab.bisect import driver, forecast
from lab.bisect.search.estimate import Estimate
from lab.cli.app import make_app


def test_a_dry_run_of_the_last_bisect_runs_nothing(tmp_path, monkeypatch):
    asked = []

    def interrupted(request, settings):
        asked.append(("bisect", request.bad))
        raise KeyboardInterrupt

    def foreseen(request, settings):
        asked.append(("forecast", request.bad))
        return Estimate(1, 0, 0, 0, 2, 10)

    def lab(*args):
        return CliRunner().invoke(make_app("bisect"), ["bisect", *args])

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LAB_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("LAB_CONFIG", str(tmp_path / "no-config.toml"))
    monkeypatch.setattr(driver, "bisect", interrupted)
    monkeypatch.setattr(forecast, "forecast", foreseen)
    (tmp_path / "script.py").write_text("pass")

    lab("script.py", "--good", "0.25.0", "--bad", "0.26.0")
    ended = lab("--resume", "--dry-run", "--json")
    assert asked == [("bisect", "0.26.0"), ("forecast", "0.26.0")]
    assert (ended.exit_code, json.loads(ended.stdout)["status"]) == (0, "dry-run")
