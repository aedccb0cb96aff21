import subprocess
import uuid

import pytest

from lab.runtime.docker import DockerRuntime
from lab.runtime.protocol import Job, Layer, execute


@pytest.mark.docker
def test_mounted_layers_are_read_only_and_are_filled_again_once_pruned(settings):
    runtime, word = DockerRuntime(settings), uuid.uuid4().hex
    image = Layer("empty", runtime.base(settings.base), ":", "", dict)
    copy, link = 'cp "$LAB_INPUT/word" "$LAB_LOW"', 'ln -s "$LAB_LOW/word" "$LAB_TOP"'
    low = Layer("low", image, copy, word, lambda: {"word": word.encode()}, mounted=True)
    top = Layer("top", low, link, "", dict, mounted=True)

    def read():
        said = bytearray()
        job = Job(top, 'cat "$LAB_TOP/word" && ! rm -f "$LAB_LOW/word"')
        return execute(runtime, job, said.extend).code, said.decode()

    def prune():
        names = [mount["Source"] for mount in runtime._mounted.mounts(top)]
        subprocess.run(["docker", "volume", "rm", *names], capture_output=True, check=True)

    for _ in range(2):
        runtime.ensure(top)
        assert runtime.has(top) and runtime.locate(top) == runtime.locate(image)
        assert read() == (0, word)
        prune()
        assert read() == (125, "")
        assert not runtime.has(top)
    prune()
