"""Layer handling shared by both runtimes: build each layer once, and record when it was used."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from string import Template

from lab import progress, state
from lab.errors import FREE_SPACE, MachineError, is_disk_full
from lab.runtime.protocol import Files, Layer, Session
from lab.text import decode_output, last_lines, listed

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# TMPDIR is inside the layer, so that an installer can link what it has unpacked, and need not copy.
_FILL = """\
(export LAB_INPUT="$LAB_INPUT/{0}" TMPDIR="$LAB_{1}/.tmp"; mkdir "$TMPDIR"
(cd "$TMPDIR"; sh -e "$LAB_INPUT.sh"); rm -rf "$TMPDIR") & pids="$pids $!"
"""


def usage_record(home: Path, key: str) -> Path:
    """Return the file whose modification time records the last use of a layer or a volume."""
    return home / "used" / key


def record_use(home: Path, keys: Iterable[str]) -> None:
    (home / "used").mkdir(parents=True, exist_ok=True)
    for key in keys:
        usage_record(home, key).touch()


def ensure(
    home: Path,
    layer: Layer,
    has: Callable[[Layer], bool],
    build: Callable[[Layer, Files], None],
) -> None:
    """Build `layer` and any missing layers under it, and record that they were used.

    `has` and `build` come from the runtime. A file lock makes concurrent lab processes build each
    layer only once.
    """
    if not has(layer):
        if isinstance(layer.parent, Layer):
            ensure(home, layer.parent, has, build)
        with state.locked(home, layer.key, layer.title):
            if not has(layer):
                inputs = layer.inputs()
                with progress.step(f"Installing {layer.title}"):
                    build(layer, inputs)
    record_use(home, (under.key for under in reversed(layer.stack)))


def highest_unmounted(layer: Layer) -> Layer | None:
    """Return the highest layer of the stack that Docker keeps as an image, if there is one."""
    return next((under for under in reversed(layer.stack) if not under.mounted), None)


@dataclass(frozen=True)
class Batch:
    """Layers of one stack, lowest first, that a single job fills."""

    layers: Sequence[Layer]

    @property
    def title(self) -> str:
        return listed([layer.title for layer in self.layers], 4, ", ")

    def inputs(self) -> Files:
        """Return the job's files. The scripts are among them, since a command's size is limited."""
        files = {f"{x.name}/{name}": file for x in self.layers for name, file in x.inputs().items()}
        return files | {f"{layer.name}.sh": layer.script.encode() for layer in self.layers}

    def script(self) -> str:
        """Return the job's script. Neighbours that are shared alike are filled at the same time."""
        lines = ["set -e"]
        for _, together in groupby(self.layers, lambda layer: layer.shared or layer.key):
            lines.append("pids=")
            for layer in together:
                lines.append(_FILL.format(layer.name, layer.name.upper()))
            lines.append('for pid in $pids; do wait "$pid"; done')
        return "\n".join(lines) + "\n"


def ensure_mounted(
    home: Path,
    layer: Layer,
    missing: Callable[[Layer], Sequence[Layer]],
    fill: Callable[[Batch, Files], None],
) -> None:
    """Fill the stack's missing mounted layers in one job, and record that all were used.

    `missing` and `fill` come from the runtime.
    """
    record_use(home, (under.key for under in layer.stack if under.mounted))
    if not (wanted := missing(layer)):
        return
    with ExitStack() as locks:
        for each in sorted(wanted, key=lambda each: each.key):
            locks.enter_context(state.locked(home, each.key, each.title))
        batch = Batch([each for each in missing(layer) if each in wanted])
        if batch.layers:
            inputs = batch.inputs()
            with progress.step(f"Installing {batch.title}"):
                fill(batch, inputs)


def variables(layer: Layer, folder_of: Callable[[Layer], str] | None = None) -> dict[str, str]:
    """Return the environment variables, such as PATH, for using `layer` and the layers under it.

    `folder_of` gives each layer's folder. By default that is the layer's folder inside an image.
    """
    folders = {x.name: folder_of(x) if folder_of else x.folder for x in layer.stack}
    bins = [f"{folder}/bin" for folder in reversed(folders.values())]
    env = {
        **{f"LAB_{name.upper()}": folder for name, folder in folders.items()},
        "PATH": ":".join([*bins, SYSTEM_PATH]),
        # Each layer's Python packages are in its `python` folder, so no installer is needed.
        "PYTHONPATH": ":".join(f"{folder}/python" for folder in reversed(folders.values())),
        "LANG": "C.UTF-8",
    }
    for under in layer.stack:
        env |= {name: Template(value).substitute(env) for name, value in under.env.items()}
    return env


def finish_build(title: str, session: Session) -> None:
    """Wait for a layer's install script to end, and raise MachineError with advice if it failed."""
    output = bytearray()
    while session.receive(output.extend, output.extend):
        del output[:-20_000]
    ended = session.wait()
    if ended.code == 0:
        return
    text = last_lines(decode_output(output))
    if is_disk_full(text):
        advice = f"The disk is full. {FREE_SPACE}, and run again."
    elif ended.oom or ended.code == 137:
        advice = "It was killed, probably for lack of memory. Free some and run again."
    else:
        advice = "Nothing half-built was kept. Run it again, or try `lab doctor`."
    raise MachineError(f"Installing {title} failed with exit code {ended.code}:\n{text}", advice)
