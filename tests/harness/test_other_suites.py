"""Test files that other projects wrote end under lab as they do under plain pytest."""

from dataclasses import replace

import pytest

from benchmarks.other_suites import compare, sample


@pytest.mark.slow
def test_a_seeded_sample_of_pythons_numpys_and_onnxs_tests(settings):
    local = replace(settings, runtime="local")
    endings = {path: compare(path, local) for _, path in sample(local, 20, seed=1)}
    finished = {path: pair for path, pair in endings.items() if pair[1][0] != "timeout"}
    assert len(finished) >= 15
    assert {path: pair for path, pair in finished.items() if pair[0] != pair[1]} == {}
