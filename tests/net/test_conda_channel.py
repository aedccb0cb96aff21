import dataclasses
import json

from lab.environment import solve_conda
from lab.net.sources import sources
from lab.settings import Settings
from tests.support.static import static_server

TOOL = {"name": "tool", "version": "1", "build": "0", "build_number": 0, "subdir": "noarch"}
TOOL["sha256"] = "a" * 64


def test_one_503_does_not_fail_a_solve(tmp_path, monkeypatch):
    for subdir, packages in (("noarch", {"tool-1-0.tar.bz2": TOOL}), ("linux-64", {})):
        (tmp_path / subdir).mkdir()
        (tmp_path / subdir / "repodata.json").write_text(json.dumps({"packages": packages}))
    failed = set()

    def once(*request):
        if request[1].startswith("/noarch/") and request[0] == "GET" and request not in failed:
            failed.add(request)
            return 503
        return None

    with static_server(tmp_path, once) as server:
        mirrored = dataclasses.replace(sources(), channel=server.address)
        monkeypatch.setattr(solve_conda, "sources", lambda: mirrored)
        (solved,) = solve_conda.solve_conda(Settings(tmp_path / "state"), ["tool"])
    assert solved.filename == "tool-1-0.tar.bz2"
    assert ("GET", "/noarch/repodata.json") in failed
