"""A bisect from a prebuilt archive over HTTP, and what the archive takes.

    python -m benchmarks.archive [COMMITS [FILES]]

`lab prebuild` fills a folder, and a plain static server serves it on loopback. Each bisect has a
new LAB_HOME, on the same Docker engine. The second finds the culprit's piece damaged, and its
parent's missing.
"""

import os
import sys
import tempfile
import time
from pathlib import Path
from statistics import mean, median

from benchmarks.costly_tree import CostlyRepo, compiled, install_tools, lab
from lab.build.archive import open_archive
from lab.project.repository import Repository
from lab.settings import load_settings
from tests.support.static import static_server
from tests.support.tvm_repo import CPP_BUG


def show_sizes(builds):
    whole = [build["bytes"] for build in builds if not build["delta"]]
    shares = [build["bytes"] / mean(whole) for build in builds if build["delta"]]
    print(f"{len(whole)} whole builds of {mean(whole) / 1e6:.1f} MB, and {len(shares)} deltas")
    print(f"a delta: median {median(shares):.2%} of a whole build, largest {max(shares):.2%}")


def bisect(folder, script, repo, commits, address, name):
    env = os.environ | {"LAB_HOME": str(folder / name), "LAB_CACHE": address}
    ends = ("--good", commits[0], "--bad", commits[-1])
    started = time.monotonic()
    answer = lab("bisect", script, "--repo", repo.path, *ends, env=env)
    print(f"{name}: {compiled(answer)} builds, {time.monotonic() - started:.0f} s in all")
    probes = [step["seconds"] for step in answer["steps"] if step["runs"] == 1]
    print(f"  a probe with its script: median {median(probes):.1f} s, most {max(probes):.1f} s")
    return answer["after"]["commit"]


def main(folder, count=200, files=16):
    script, repo = install_tools(folder, "docker"), CostlyRepo(folder / "tvm", files)
    at, archive = count * 3 // 5, folder / "archive"
    commits = repo.grow(count + 1, plant={at: CPP_BUG})
    started, env = time.monotonic(), os.environ | {"LAB_CACHE": str(archive)}
    builds = lab("prebuild", f"{commits[0]}..main", "--repo", repo.path, env=env)["builds"]
    print(f"{len(builds)} native states of {count} commits in {time.monotonic() - started:.0f} s")
    show_sizes(builds)

    settings = load_settings(cache=str(archive))
    repository = Repository(settings.home, str(repo.path))
    pieces = {x.fingerprint: x.piece.name for x in open_archive(settings).records().values()}
    own, parent = (
        archive / pieces[repository.fingerprint(commits[i]).native] for i in (at, at - 1)
    )
    with static_server(archive) as server:
        assert bisect(folder, script, repo, commits, server.address, "whole") == commits[at]
        own.write_bytes(own.read_bytes()[::-1])
        parent.unlink()
        assert bisect(folder, script, repo, commits, server.address, "damaged") == commits[at]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), *map(int, sys.argv[1:]))
