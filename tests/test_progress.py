"""Progress off a terminal, on a clock that the test moves."""

import pytest

from lab import progress


@pytest.fixture
def lines_of(monkeypatch, capsys):
    def run(reports):
        now = [1000.0]
        monkeypatch.setattr(progress.time, "monotonic", lambda: now[0])
        monkeypatch.setattr(progress, "_last_update", 0.0)
        activity = progress.Activity("Building", 1000, None)
        for seconds, done in reports:
            now[0] = 1000.0 + seconds
            activity.update(done=done)
        return capsys.readouterr().err.splitlines()

    return run


def test_it_prints_one_line_a_minute_with_the_minutes_left(lines_of):
    assert lines_of((second, second) for second in range(1, 181)) == [
        "Building: 6%, about 16 min left",
        "Building: 12%, about 15 min left",
        "Building: 18%, about 14 min left",
    ]


def test_it_gives_no_estimate_from_a_slow_first_step(lines_of):
    assert lines_of([(50, 1), (70, 2)]) == ["Building: 0%, 1 min so far"]
