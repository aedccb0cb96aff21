import subprocess
import uuid
from contextlib import nullcontext
from dataclasses import replace

import pytest

from lab.errors import MachineError
from lab.runtime.choose import open_runtime
from lab.runtime.docker import DockerRuntime
from lab.runtime.mounted import lab_volumes
from lab.runtime.protocol import Base, Job, Layer, execute
from tests.support import engine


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


@pytest.mark.docker
def test_a_shared_layer_serves_any_parent_and_any_home_and_is_pruned(lab, settings, tmp_path):
    base = Base(engine.usual_base(settings))
    with engine.own_images() as prefix:
        homes = (replace(settings, image_prefix=prefix, home=tmp_path / x) for x in "ab")
        first, second = map(DockerRuntime, homes)
        one, other = (Layer("low", base, ":", name, dict, mounted=True) for name in "12")
        script = "cat /proc/sys/kernel/random/uuid >$LAB_WHEEL/made"
        tops = [Layer("wheel", x, script, "", dict, mounted=True, shared="3") for x in (one, other)]
        said = []
        for runtime, top in zip((first, second), tops, strict=True):
            runtime.ensure(top)
            execute(runtime, Job(top, "cat $LAB_WHEEL/made"), said.append)
        assert len(said) == 2 and said[0] == said[1]

        broken = Layer("broken", one, "echo half >$LAB_BROKEN/x; false", "", dict, mounted=True)
        with pytest.raises(MachineError):
            first.ensure(broken)
        assert not first.has(broken)

        lab = lab.using(LAB_HOME=tmp_path / "c", LAB_IMAGE_PREFIX=prefix)
        checks = lab("doctor", "--offline", "--json").json["checks"]
        (layers,) = (check["detail"] for check in checks if check["check"] == "layers")
        assert layers.startswith("3 installed in the engine's volumes")
        assert len(lab("prune", "--budget", "0", "--json").json["removed"]) == 3
        assert lab_volumes(first.engine, first.settings) == {}


def test_more_layers_than_one_command_could_describe_are_filled_together(
    runtime, settings, tmp_path
):
    base = Base(engine.usual_base(settings) if runtime == "docker" else "")
    with engine.own_images() if runtime == "docker" else nullcontext("lab") as prefix:
        used = open_runtime(replace(settings, runtime=runtime, image_prefix=prefix, home=tmp_path))
        top, said = base, bytearray()
        for name in "ABC":
            script = f"# {'x' * 50_000}\necho {name} >$TMPDIR/x; mv $TMPDIR/x $LAB_{name}"
            top = Layer(name.lower(), top, script, "", dict, mounted=True, shared="3")
        used.ensure(top)
        execute(used, Job(top, "cat $LAB_A/x $LAB_B/x $LAB_C/x; ls -d $LAB_A/.tmp"), said.extend)
        assert said.split() == [b"A", b"B", b"C"]
